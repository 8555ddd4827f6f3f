"""Flashing as users meet it: finding the probe, and the commands that flash."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pyocd.core.session import Session

import mcutool
from mcutool.device.flashing import Probe, choose_probe, find_probes, probe_behind
from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.board import load_board
from tests.helpers.kits import Kit, attached
from tests.helpers.virtual_probe import VirtualProbe

NRF52 = ("--board", "nrf52")


def test_test_flashes_an_attached_board_first(cli, example):
    with attached(Kit()) as (kit,):
        status, out, err = cli("test", *NRF52, example, "--samples", 1)
        assert status == 0, err
        assert "emulated" not in out + err
        for stage in "Erasing", "Programming", "Reading back":
            assert any(line.startswith(stage) and "100%" in line for line in err.splitlines())

        halts = kit.chip.halts
        assert cli("test", *NRF52, example, "--samples", 1, "--no-flash")[0] == 0
        assert kit.chip.halts == halts


@pytest.mark.parametrize("command", ["test", "profile"])
def test_no_emulator_stands_in_for_firmware_that_a_board_holds(cli, example, command):
    status, _, err = cli(command, *NRF52, example, "--no-flash")
    assert (status, "No nrf52 board is attached" in err) == (3, True)


def test_flash_explains_a_lock_and_recovers_when_asked(cli, example):
    with attached(Kit()) as (kit,):
        kit.chip.lock()
        status, out, err = cli("flash", *NRF52, example)
        assert (status, out) == (3, "")
        assert "--recover" in err
        status, out, _ = cli("flash", *NRF52, example, "--recover")
    assert status == 0
    assert all(text in out for text in ("all of it was erased", "nrf52832", kit.id, kit.port))


def test_a_port_or_a_probe_picks_one_of_two_boards(cli, example):
    image = np.load(example.with_name("samples.npz"))["in0"][0]
    with attached(Kit("682000001"), Kit("682000002")) as (first, second):
        status, _, err = cli("flash", *NRF52, example)
        assert status == 2
        assert all(text in err for text in (first.id, second.id, "--probe"))

        scores = mcutool.run(example, image, on="board", board="nrf52", port=second.port)
        np.testing.assert_array_equal(scores, mcutool.run(example, image))
        # The emulated cycle counter stands still, which shows only once the image answers.
        assert "gave no count" in cli("profile", *NRF52, example, "--probe", "002")[2]
        with pytest.raises(UsageError, match=f"part of the probe {first.id}"):
            mcutool.run(example, image, on="board", board="nrf52", port=first.port, probe="002")
        assert first.chip.halts == 0


@pytest.mark.parametrize(
    ("listed", "given", "is_same"),
    [
        ("/dev/cu.usbmodem101", "/dev/tty.usbmodem101", True),
        ("/dev/cu.usbmodem101", "/dev/tty.usbmodem102", False),
        ("COM10", r"\\.\COM10", True),
        ("/dev/ttyACM7", "spy:///dev/ttyACM7", True),
    ],
)
def test_a_port_leads_to_its_probe_under_any_of_its_names(listed, given, is_same):
    with attached(Kit()) as (kit,):
        kit.port = listed
        assert probe_behind(given) == (find_probes()[0] if is_same else None)


def test_a_port_of_no_probe_flashes_nothing(cli, example, caplog):
    with attached(Kit()) as (kit,):
        assert cli("test", *NRF52, example, "--samples", 1, "--port", "pigeon://")[0] == 3
        assert kit.chip.halts == 0
    assert "The board is not flashed" in caplog.text


def test_a_probe_without_a_serial_port_asks_for_one_before_flashing(cli, example):
    with attached(Kit()) as (kit,):
        kit.has_port = False
        status, _, err = cli("test", *NRF52, example, "--samples", 1, "--on", "board")
        assert (status, kit.chip.halts) == (3, 0)
    assert f"--port, together with --probe {kit.id}" in err


def test_nothing_attached(cli, example):
    with attached():
        status, out, err = cli("flash", *NRF52, example)
    assert (status, out) == (3, "")
    assert all(text in err for text in ("No nrf52 board is attached", "Plug", "--on emulator"))


@pytest.mark.parametrize(
    "words",
    [
        ("flash", "--board", "mps2-an386"),
        ("test", *NRF52, "--on", "emulator", "--probe", "1"),
        ("test", *NRF52, "--on", "board", "--no-flash", "--recover"),
    ],
)
def test_options_that_cannot_work(cli, example, words):
    with attached():
        assert cli(*words, example)[:2] == (2, "")


def test_a_probe_finds_its_port_although_usb_pads_its_number():
    with attached(Kit("682000001"), Kit("abc")) as (_, bare):
        bare.has_port = False
        assert find_probes() == [
            Probe("682000001", "Virtual probe", ("kit://682000001",)),
            Probe("abc", "Virtual probe", ()),
        ]
        assert choose_probe(load_board("nrf52"), None).id == "682000001"


@pytest.mark.parametrize(("wanted", "chosen"), [("12", "12"), ("00012", "12"), ("3A", "123a")])
def test_a_whole_id_beats_a_part_of_one(wanted, chosen):
    with attached(Kit("12"), Kit("123a")):
        assert choose_probe(load_board("nrf52"), wanted).id == chosen


def test_an_unknown_id_lists_the_probes():
    with attached(Kit("12")), pytest.raises(BoardError, match="12  Virtual probe  kit://12"):
        choose_probe(load_board("nrf52"), "7")


def test_a_j_link_that_pyocd_cannot_see_needs_seggers_library():
    with attached(Kit(), Kit("another board's")) as (kit, other):
        kit.has_driver = other.has_port = False
        with pytest.raises(BoardError, match=r"SEGGER.*--no-flash"):
            choose_probe(load_board("nrf52"), None)


def test_a_first_run_with_no_board_loads_neither_pyocd_nor_usb(example, tmp_path):
    code = f"""
import sys, serial.tools.list_ports
from mcutool.cli import main
serial.tools.list_ports.comports = list
assert main(["test", "--board", "nrf52", "--samples", "1", {str(example)!r}]) == 0
assert not {{"pyocd", "usb", "pylink"}} & sys.modules.keys()
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)


def test_a_scan_that_asks_for_options_does_not_read_pyocd_yaml(tmp_path, monkeypatch):
    """pyOCD's CMSIS-DAP driver asks in this way."""

    def scan():
        assert Session.get_current().options["auto_unlock"] is False
        return []

    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyocd.yaml").write_text("auto_unlock: true")
    monkeypatch.setattr(VirtualProbe, "get_all_connected_probes", lambda *_: scan())
    with attached():
        assert find_probes() == []
