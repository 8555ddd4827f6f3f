"""--target: chips with no board file, through the real pyOCD and a virtual probe."""

import itertools
import json
import re
import struct
from unittest import mock

import numpy as np
import pytest
from pyocd.target import TARGET
from pyocd.target.builtin import BUILTIN_TARGETS
from pyocd.target.pack.pack_target import ManagedPacks

import mcutool
from mcutool.device.flashing import Erasing, find_probes
from mcutool.device.harness import Timeouts
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.board import Region
from mcutool.targets.board.rules import find_faults
from mcutool.targets.pyocd_targets import load_target
from tests.device.models import RUNNING_SUM, assert_sums_correctly
from tests.helpers import packs
from tests.helpers.debugged_chips import Kl25z, Nrf9160, Stm32l475
from tests.helpers.kits import BareKit, attached
from tests.helpers.needs import need_program

CHIPS = pytest.mark.parametrize("kind", [Kl25z, Stm32l475, Nrf9160], ids=lambda kind: kind.target)
STM32 = "--target", Stm32l475.target
QUICK = Timeouts(reply_seconds=0.1, attempts=4)


@pytest.fixture(autouse=True)
def installed_devices():
    """In place of the developer's own packs."""
    devices = []
    with (
        mock.patch.object(ManagedPacks, "get_installed_targets", return_value=devices),
        mock.patch.dict(TARGET),
    ):
        yield devices


def dense(seed=0):
    weights, builder = np.random.default_rng(seed).standard_normal, mcutool.ModelBuilder("dense")
    x = builder.dense(builder.input((1, 24)), weights((16, 24)), weight_layout="OI")
    x = builder.activation(x, "relu6")
    return builder.finish(builder.dense(x, weights((4, 16)), weight_layout="OI"))


@pytest.fixture
def model(tmp_path):
    mcutool.save(dense(), tmp_path / "dense.circle")
    return tmp_path / "dense.circle"


def at_request(chip, number, action):
    counter = itertools.count(1)
    chip.on_request = lambda: next(counter) == number and action()


def flashed_with_running_sum(kit):
    firmware = build_firmware(RUNNING_SUM, load_target(kit.chip.target))
    find_probes()[0].program(firmware.board, firmware.image, Erasing())
    return firmware


@CHIPS
def test_a_chip_is_flashed_and_tested_through_its_probe(cli, example, kind):
    with attached(BareKit(kind())) as (kit,):
        kit.chip.flash[-4:] = list(b"mine")
        status, out, err = cli("test", example, "--target", kind.target, "--samples", 1)
    assert status == 0, err
    assert f"PASS on the {kind.target}, through its probe" in out
    megahertz = float(re.search(r"Clock: about ([\d.]+) MHz", out)[1])
    assert megahertz == pytest.approx(kind.clock_hz / 1e6, rel=0.03)
    assert (kit.chip.mass_erases, bytes(kit.chip.flash[-4:])) == (0, b"mine")


@CHIPS
def test_resets_in_the_middle_lose_no_state_and_a_lost_probe_ends_the_run(kind, caplog):
    with attached(BareKit(kind())) as (kit,):
        firmware, chip = flashed_with_running_sum(kit), kit.chip

        def brown_out():
            chip.power_cycle()
            kit.open_probe.power_down()

        with find_probes()[0].open_mailbox(firmware, firmware.board, Timeouts(0.2)) as device:
            for number, reset in (20, chip.reset), (26, brown_out):
                device.reset()
                caplog.clear()
                at_request(chip, number, reset)
                assert_sums_correctly(device)
                assert "restarted" in caplog.text
            at_request(chip, 5, lambda: setattr(kit, "is_plugged_in", False))
            with pytest.raises(BoardError, match="on probe P1 was lost: no such device"):
                assert_sums_correctly(device)


@CHIPS
def test_the_command_survives_a_reset_and_gives_no_verdict_without_its_probe(
    cli, model, kind, caplog
):
    words = "test", model, "--target", kind.target, "--samples", 1
    with attached(BareKit(kind())) as (kit,):
        at_request(kit.chip, 8, kit.chip.reset)
        status, out, err = cli(*words)
        assert (status, "restarted" in caplog.text) == (0, True), err
        at_request(kit.chip, 8, lambda: setattr(kit, "is_plugged_in", False))
        status, out, err = cli(*words, "--no-flash")
    assert (status, out, "was lost" in err) == (3, "", True)


def test_a_chip_that_stays_without_power_is_reported():
    with attached(BareKit(Stm32l475())) as (kit,):
        firmware = flashed_with_running_sum(kit)
        with find_probes()[0].open_mailbox(firmware, firmware.board, QUICK) as device:
            kit.chip.is_locked = True
            with pytest.raises(BoardError, match=r"(?s)was lost.*the chip's power"):
                device.reset()


def test_a_wrong_result_fails(cli, model):
    with attached(BareKit(Stm32l475())) as (kit,):
        assert cli("flash", model, *STM32)[0] == 0
        weight = np.float32(np.random.default_rng(0).normal()).tobytes()
        kit.chip.flash[bytes(kit.chip.flash).index(weight) + 3] ^= 0x82
        kit.chip.reset()
        status, out, _ = cli("test", model, *STM32, "--no-flash")
    assert (status, out[:4]) == (1, "FAIL")


def test_flash_profile_run_and_update(cli, model):
    with attached(BareKit(Stm32l475())):
        status, out, _ = cli("flash", model, *STM32)
        assert (status, "answers through the probe" in out, "Clock: about" in out) == (
            0,
            True,
            True,
        )
        status, out, _ = cli("profile", model, *STM32, "--no-flash", "--json", "--max-ms", 1e4)
        profile = json.loads(out)
        assert (status, profile["method"], profile["has_mailbox"]) == (0, "measured", True)
        assert profile["clock_hz"] == pytest.approx(Stm32l475.clock_hz, rel=0.03)
        assert profile["milliseconds"] == 1000 * profile["cycles"] / profile["clock_hz"]

        sample, chip = np.ones((1, 24), "f4"), {"target": Stm32l475.target}
        outputs = mcutool.run(model, sample, on="board", flash=False, **chip)
        np.testing.assert_allclose(outputs, mcutool.run(model, sample), rtol=1e-4)
        verdict = mcutool.test(model, update=[dense(1)], samples=1, **chip)
    assert (verdict.passed, len(verdict.updates)) == (True, 1)


def test_other_firmware_is_neither_halted_nor_written_to():
    firmware = build_firmware(RUNNING_SUM, load_target(Stm32l475.target))
    with attached(BareKit(Stm32l475())) as (kit,):
        kit.chip.flash[:8] = list(firmware.image[:8])
        ram = bytes(kit.chip.ram)
        with (
            pytest.raises(BoardError, match="holds other firmware"),
            find_probes()[0].open_mailbox(firmware, firmware.board, QUICK),
        ):
            pass
        assert (bytes(kit.chip.ram), kit.chip.is_halted) == (ram, False)


def test_a_locked_kinetis_is_erased_only_when_asked_and_stays_open(cli, model):
    with attached(BareKit(Kl25z())) as (kit,):
        kit.chip.lock()
        status, _, err = cli("flash", model, "--target", "kl25z")
        assert (status, "--recover" in err, kit.chip.mass_erases) == (3, True, 0)
        for says_erased in True, False:
            status, out, err = cli("flash", model, "--target", "kl25z", "--recover")
            assert (status, "all of it was erased" in out) == (0, says_erased), err
        kit.chip.power_cycle()
        kit.chip.run()
        assert (kit.chip.is_locked, kit.chip.mass_erases) == (False, 1)
        assert kit.chip.words[Kl25z.SIM_COPC] == 0, "the watchdog still runs"


@pytest.mark.parametrize(
    ("target", "found"), [("stm32l031x6", "with a Cortex-M4"), ("stm32l432kc", "has no FPU")]
)
def test_a_chip_with_another_core_is_refused_and_runs_on(cli, model, target, found):
    with attached(BareKit(Stm32l475())) as (kit,):
        kit.chip.words[0xE000_EF40] = 0
        status, _, err = cli("flash", model, "--target", target)
        assert (status, found in err) == (3, True), err
        assert (kit.chip.erased_pages, kit.chip.is_halted) == ([], False)


def test_a_chip_from_a_pack(cli, model, installed_devices, tmp_path):
    status, _, err = cli("test", model, "--target", "ac176rg")
    assert (status, "`pyocd pack install ac176rg`" in err) == (2, True)
    installed_devices += packs.pack_devices(tmp_path)
    with pytest.raises(UsageError, match=r"(?s)Several.*ac176cbtx, ac176rgtx"):
        load_target("ac176")
    board = load_target("AC176RG")
    assert (board.fpu, board.ram) == ("fpv4-sp-d16", Region(0x2000_0000, 0x18000))
    with attached(BareKit(Stm32l475())) as (kit,):
        status, out, err = cli("test", model, "--target", "ac176rg", "--samples", 1)
        assert (status, out[:4]) == (0, "PASS"), err
        assert not kit.chip.words[packs.UNLOCKED_MARK]
        assert cli("flash", model, "--target", "ac176rg", "--recover")[0] == 0
        assert kit.chip.words[packs.UNLOCKED_MARK]


def test_building_needs_no_probe(cli, model, tmp_path):
    with attached():
        assert cli("build", model, *STM32)[0] == 0
        assert cli("generate", model, *STM32, "-o", "c")[0] == 0
        assert cli("report", model, *STM32, "-o", "report.html")[0] == 0
        status, out, err = cli("test", model, *STM32)
    assert (status, out, "No debug probe is attached" in err) == (3, "", True)
    assert (tmp_path / "build" / "dense-stm32l475xg" / "firmware.hex").is_file()
    assert "--target stm32l475xg" in (tmp_path / "c" / "dense.h").read_text()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("test", *STM32, "--board", "nrf52"), "takes the place of --board"),
        (("test", *STM32, "--port", "loop://"), "not a serial port"),
        (("test", *STM32, "--on", "emulator"), "has no emulator"),
        (("test", *STM32, "--cpu", "cortex-m4"), "--cpu is for firmware of your own"),
        (("test", *STM32, "--no-flash", "--overwrite-bootloader"), "of no use"),
        (("flash",), "--target"),
        (("profile",), "--target"),
        (("build", "--target", "../up"), "no chip's name"),
        (("build", "--target", "mimxrt1060"), "header that mcutool does not write"),
        (("build", "--target", "stm32l475x"), "did you mean stm32l475x"),
    ],
)
def test_options_that_cannot_work(cli, example, words, said):
    with attached():
        status, out, err = cli(*words, example)
    assert (status, out, said in " ".join(err.split())) == (2, "", True), err


def test_every_built_in_target_makes_a_valid_board_or_says_why_not():
    refusals = []
    for name in BUILTIN_TARGETS:
        try:
            assert list(find_faults(load_target(name))) == [], name
        except UsageError as error:
            refusals.append(error.cause)
    assert [each for each in refusals if "does not know its core" in each] == []


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_images_have_what_boot_roms_look_for(cc):
    def image_of(target):
        return build_firmware(RUNNING_SUM, load_target(target), cc and need_program(cc)).image

    lpc, kinetis = image_of("lpc1768"), image_of("k64f")
    assert sum(struct.unpack_from("<8I", lpc)) % 2**32 == 0
    assert lpc[0x2FC:0x300] == b"\xff" * 4, "it may turn on code read protection"
    assert kinetis[0x400:0x410] == b"\xff" * 12 + b"\xfe\xff\xff\xff"
    assert struct.pack("<2I", 0xFFFF_DED3, 0x1021_0142) in image_of("rp2350")[:4096]
