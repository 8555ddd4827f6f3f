"""Flashing Picos whose drives are folders, and whose serial ports lead to rp2040py."""

import struct
from pathlib import Path

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

import mcutool
from mcutool.device.bench import Bench
from mcutool.device.flashing import drive
from mcutool.device.flashing.drive import _volumes as real_volumes
from mcutool.device.harness.rp2040 import Chip
from mcutool.support.errors import BoardError, UsageError
from tests.device.models import running_sum_firmware


class Pico:
    """It is either a drive or a serial port. It starts a UF2 file when the host next looks."""

    def __init__(self, folder, port, is_drive, board_id="RPI-RP2"):
        self.folder, self.port, self.is_drive = folder, port, is_drive
        self.image, self.heeds_1200_baud = None, True
        folder.mkdir()
        (folder / "INFO_UF2.TXT").write_text(f"UF2 Bootloader v3.0\nBoard-ID: {board_id}\n")

    def start_any_file(self):
        for file in filter(Path.is_file, self.folder.glob("*.uf2")):
            self.image = b"".join(
                p for (p,) in struct.iter_unpack("32x256s224x", file.read_bytes())
            )
            self.chip, self.is_drive = Chip(self.image, 125_000_000), False
            file.unlink()

    # What pyserial's port has.
    def write(self, data):
        self.chip.boot()
        self.chip.receive(data, 60)

    def read(self, size):
        data = bytes(self.chip.sent)
        self.chip.sent.clear()
        return data

    in_waiting = 0

    def __enter__(self):
        return self

    def close(self, *_):
        pass

    __exit__ = close


@pytest.fixture
def plug_in(monkeypatch, tmp_path):
    picos = {}

    def ports():
        for pico in picos.values():
            pico.start_any_file()
            if not pico.is_drive:
                port = ListPortInfo(pico.port, skip_link_detection=True)
                port.vid, port.pid = 0x2E8A, 0x000A
                yield port

    def open_port(name, baudrate, **_):
        if name not in picos:
            raise serial.SerialException(2, "absent")
        picos[name].is_drive = baudrate == 1200 and picos[name].heeds_1200_baud
        return picos[name]

    def plug_in(is_drive, **options):
        port = f"COM{len(picos)}"
        picos[port] = Pico(tmp_path / f"drive {port}", port, is_drive, **options)
        return picos[port]

    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: list(ports()))
    monkeypatch.setattr(serial, "Serial", open_port)
    monkeypatch.setattr(serial, "serial_for_url", open_port)
    monkeypatch.setattr(drive, "_volumes", lambda: [p.folder for p in picos.values() if p.is_drive])
    monkeypatch.setattr(drive, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(drive, "_SETTLE_SECONDS", 0)
    return plug_in


@pytest.fixture
def firmware():
    return running_sum_firmware("pico", None)


def test_flash_copies_the_image_and_hears_it_answer(plug_in, cli, example):
    pico = plug_in(is_drive=True)
    status, out, _ = cli("flash", "--board", "pico", example)
    assert status == 0
    assert all(words in " ".join(out.split()) for words in ("its drive", "answered", pico.port))


def test_test_finds_a_pico_that_is_only_a_drive(plug_in, example):
    plug_in(is_drive=True)
    verdict = mcutool.test(example, board="pico", samples=1)
    assert (verdict.on, verdict.passed) == ("board", True)


def test_a_running_pico_is_restarted_as_a_drive(plug_in, firmware):
    pico = plug_in(is_drive=False)
    assert drive.copy_to_drive(firmware) == (pico.folder, (pico.port,))
    assert pico.image.startswith(firmware.image)


@pytest.mark.parametrize(("port", "chosen"), [(None, 0), ("COM2", 2)])
def test_no_other_pico_is_touched(plug_in, firmware, port, chosen):
    picos = [plug_in(is_drive) for is_drive in (True, False, False)]
    assert drive.copy_to_drive(firmware, port).ports == (picos[chosen].port,)
    assert [pico for pico in picos if pico.image] == [picos[chosen]]


@pytest.mark.parametrize("is_drive", [True, False])
def test_two_alike_are_refused(plug_in, firmware, is_drive):
    picos = plug_in(is_drive), plug_in(is_drive)
    with pytest.raises(UsageError, match="Several boards"):
        drive.copy_to_drive(firmware)
    assert [(pico.is_drive, pico.image) for pico in picos] == [(is_drive, None)] * 2


def test_another_chips_drive_is_left_alone(plug_in, firmware):
    plug_in(is_drive=True, board_id="RP2350")
    with pytest.raises(BoardError, match="No pico board is attached"):
        drive.copy_to_drive(firmware)


def test_a_program_that_does_not_restart_needs_the_button(plug_in, firmware):
    plug_in(is_drive=False).heeds_1200_baud = False
    with pytest.raises(BoardError, match=r"(?s)did not come back as a drive.*BOOTSEL"):
        drive.copy_to_drive(firmware)


def test_a_drive_that_cannot_be_written_is_named(plug_in, firmware):
    (plug_in(is_drive=True).folder / "firmware.uf2").mkdir()
    with pytest.raises(BoardError, match=r"could not be copied to .*drive COM0"):
        drive.copy_to_drive(firmware)


def test_a_port_that_is_no_picos_flashes_nothing(plug_in, example, caplog):
    pico = plug_in(is_drive=True)
    with pytest.raises(BoardError, match="no port COM9"):
        mcutool.test(example, board="pico", port="COM9")
    assert "not flashed" in caplog.text
    assert not list(pico.folder.glob("*.uf2"))


@pytest.mark.parametrize("option", [{"probe": "E66"}, {"recover": True}], ids=str)
def test_a_probes_options_are_refused(example, option):
    with pytest.raises(UsageError, match="with no probe"):
        mcutool.flash(example, board="pico", **option)


def test_the_pytest_fixture_says_that_it_needs_a_probe(plug_in):
    plug_in(is_drive=False)
    with pytest.raises(UsageError, match="only through a probe"):
        Bench.choose("pico", None, None, ())


def test_linux_lists_its_fat_volumes(monkeypatch, tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text("host:/a /slow nfs rw 0 0\n/dev/sda1 /media/a\\040b/RPI-RP2 vfat rw 0 0\n")
    monkeypatch.setattr(drive, "_MOUNTS", mounts)
    monkeypatch.setattr("sys.platform", "linux")
    assert real_volumes() == [Path("/media/a b/RPI-RP2")]
