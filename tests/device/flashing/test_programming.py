"""The real pyOCD, through a virtual probe, with a small image."""

import logging
from collections import defaultdict
from dataclasses import replace
from unittest.mock import Mock

import pytest
from pyocd.core.exceptions import ProbeError

from mcutool.device.flashing import Erasing, chips, find_probes
from mcutool.device.harness import open_port
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.board import Programming, Region, board_names, load_board
from tests.device.models import RUNNING_SUM, assert_sums_correctly, running_sum_firmware
from tests.helpers import debugged_nrf52 as nrf52
from tests.helpers.kits import Kit, attached
from tests.helpers.virtual_probe import VirtualProbe

OFFSET = 0x26000
PSELRESET = slice(0x200, 0x208)
APPROTECT = slice(0x208, 0x20C)


@pytest.fixture
def firmware():
    return running_sum_firmware("nrf52", None)


def flash(firmware, recover=False, **changes):
    return find_probes()[0].program(
        replace(firmware.board, **changes), firmware.image, Erasing(recover)
    )


def assert_answers(kit, firmware):
    with open_port(firmware, kit.port) as device:
        assert_sums_correctly(device, 1)


def assert_untouched(chip):
    assert (chip.erased_pages, chip.written_words, chip.mass_erases) == ([], 0, 0)


@pytest.mark.parametrize("part", [0x52832, 0x52833, 0x52840], ids=hex)
def test_the_image_boots_on_its_own_chip_and_on_larger_ones(firmware, part):
    with attached(Kit(part=part)) as (kit,):
        kit.chip.flash[:] = bytes(len(kit.chip.flash))
        assert flash(firmware).chip == f"nrf{part:x}"
        assert kit.chip.flash.startswith(firmware.image)
        assert kit.chip.erased_pages == list(range(0, len(firmware.image), nrf52.PAGE))
        assert kit.chip.words[nrf52.DEMCR] & nrf52.TRCENA, "the cycle counter was stopped"
        assert_answers(kit, firmware)


def test_the_algorithm_of_the_nrf52833_runs_too(firmware):
    with attached(Kit(part=0x52833)) as (kit,):
        flash(firmware, programming=Programming("nrf52833"))
        assert_answers(kit, firmware)


def test_an_identical_image_is_not_written_again_but_still_restarted(firmware):
    with attached(Kit()) as (kit,):
        flash(firmware)
        kit.chip.erased_pages, kit.chip.written_words = [], 0
        flash(firmware, recover=True)
        assert_untouched(kit.chip)
        assert_answers(kit, firmware)


def test_a_stuck_bit_is_found_by_reading_back(firmware):
    address = next(at for at in range(1000, 2000) if firmware.image[at] & 4)
    byte = firmware.image[address]
    with attached(Kit()) as (kit,):
        kit.chip.stuck_at_zero = {address: 4}
        with pytest.raises(BoardError, match=f"{address:#010x} holds {byte ^ 4:#04x} instead of"):
            flash(firmware)
        assert kit.chip.is_halted


@pytest.mark.parametrize("is_recent", [True, False])
def test_a_locked_chip_is_erased_only_when_asked_and_then_stays_open(firmware, is_recent):
    with attached(Kit(is_recent=is_recent)) as (kit,):
        kit.chip.lock()
        with pytest.raises(BoardError, match=r"(?s)locked.*--recover"):
            flash(firmware)
        assert_untouched(kit.chip)
        assert flash(firmware, recover=True).recovered
        assert kit.chip.mass_erases == 1
        kit.chip.power_cycle()
        assert not kit.chip.is_locked
        assert_answers(kit, firmware)


@pytest.mark.parametrize("is_recent", [True, False])
def test_an_open_chip_stays_open_and_keeps_its_settings(firmware, is_recent):
    with attached(Kit(is_recent=is_recent)) as (kit,):
        kit.chip.uicr[0x80:0x84] = b"mine"
        flash(firmware)
        kit.chip.power_cycle()
        assert not kit.chip.is_locked
        assert kit.chip.uicr[0x80:0x84] == b"mine"
        assert kit.chip.uicr[APPROTECT] == (b"\x5a\0\0\0" if is_recent else b"\xff" * 4)


@pytest.mark.parametrize(("part", "pin"), [(0x52832, 21), (0x52833, 18), (0x52840, 18)])
def test_a_kits_reset_button_works_after_a_recovery(firmware, part, pin):
    with attached(Kit(part=part)) as (kit,):
        kit.chip.lock()
        flash(firmware, recover=True)
        assert kit.chip.uicr[PSELRESET] == pin.to_bytes(4, "little") * 2


def test_no_other_pin_is_made_a_reset_pin(firmware):
    with attached(Kit()) as (kit,):
        flash(firmware, recover=True)
        assert kit.chip.uicr[PSELRESET] == b"\xff" * 8
        kit.chip.lock()
        flash(firmware, recover=True, programming=Programming("nrf52832"))
        assert kit.chip.uicr[PSELRESET] == b"\xff" * 8


@pytest.mark.parametrize("error", [ProbeError("old firmware"), OSError("busy")], ids=repr)
@pytest.mark.parametrize("step", ["description", "create_associated_board", "open"])
def test_a_probe_that_fails_at_any_step_is_reported(firmware, monkeypatch, step, error):
    failing = Mock(side_effect=error)
    monkeypatch.setattr(VirtualProbe, step, property(failing) if step == "description" else failing)
    with attached(Kit()), pytest.raises(BoardError, match=str(error)):
        flash(firmware)


def test_recent_silicon_locks_itself_without_either_half(firmware):
    with attached(Kit(), Kit("2")) as (no_setting, no_firmware):
        no_setting.chip.flash[: len(firmware.image)] = firmware.image
        no_firmware.chip.uicr[APPROTECT] = b"\x5a\0\0\0"
        for kit in no_setting, no_firmware:
            kit.chip.power_cycle()
            assert kit.chip.is_locked


def test_a_smaller_chip_is_refused_without_being_halted(firmware):
    with attached(Kit(part=0x52810)) as (kit,):
        with pytest.raises(BoardError, match=r"wired to an nrf52810.*needs nrf52832 or"):
            flash(firmware, recover=True)
        assert_untouched(kit.chip)
        assert kit.chip.halts == 0


@pytest.mark.parametrize(
    ("ficr", "words", "found"),
    [
        ({0x1000_0010: 1024, 0x1000_0014: 256}, {}, "an nrf51822"),
        ({}, {0xE004_2000: 0x2001_6419}, "an unknown or read-protected chip with a Cortex-M4"),
    ],
)
def test_a_chip_of_another_family_is_refused(firmware, ficr, words, found):
    with attached(Kit()) as (kit,):
        kit.chip.has_control_port, kit.chip.ficr = False, ficr
        kit.chip.words |= words
        with pytest.raises(BoardError, match=f"wired to {found}"):
            flash(firmware)
        assert_untouched(kit.chip)


def test_a_locked_nrf52_is_not_erased_for_another_familys_image(firmware):
    with attached(Kit()) as (kit,):
        kit.chip.lock()
        with pytest.raises(BoardError, match="wired to a locked nRF52"):
            flash(firmware, recover=True, programming=Programming("nrf51"))
        assert_untouched(kit.chip)


def test_a_chip_that_mcutool_does_not_know_is_checked_by_its_core(firmware):
    with attached(Kit()) as (kit,):
        board = replace(load_board("microbit"), programming=Programming("lpc11u24"))
        with pytest.raises(BoardError, match="wired to a chip with a Cortex-M4"):
            find_probes()[0].program(board, firmware.image, Erasing())
        assert_untouched(kit.chip)


def test_a_lock_on_a_chip_that_mcutool_does_not_know_is_left_to_pyocd(firmware, caplog):
    programming = Programming("nrf52832", ("a future part",))
    with attached(Kit()) as (kit,):
        kit.chip.lock()
        with pytest.raises(BoardError, match=r"(?s)locked.*--recover"):
            flash(firmware, programming=programming)
        assert_untouched(kit.chip)
        flash(firmware, recover=True, programming=programming)
        assert_answers(kit, firmware)
    assert "checked only the chip's core" in caplog.text


def test_the_chip_of_every_shipped_board_can_be_recognised():
    boards = [board for board in map(load_board, board_names()) if board.programming]
    assert [board.name for board in boards if not chips.can_identify(board)] == []


def test_an_stm32f429_is_told_by_its_id_and_flash_size():
    board, words = load_board("nucleo-f429zi"), defaultdict(int, {0xE004_2000: 0x2001_6419})
    target = Mock(read32=words.__getitem__)
    words[0x1FFF_7A20] = 2048 << 16 | 0xC000
    assert chips.check_chip(target, board) == "stm32f429xi"
    words[0x1FFF_7A20] = 1024 << 16 | 0xC000
    with pytest.raises(BoardError, match="wired to an stm32f429xg"):
        chips.check_chip(target, board)


def test_a_sleeping_stm32_is_woken_before_its_flash_size_is_read():
    words = defaultdict(int, {0xE004_2000: 0x2001_6419})
    target = Mock(read32=words.__getitem__, halt=lambda: words.update({0x1FFF_7A20: 2048 << 16}))
    assert chips.check_chip(target, load_board("nucleo-f429zi")) == "stm32f429xi"


def test_nothing_is_written_below_an_application_offset():
    firmware = build_firmware(RUNNING_SUM, replace(load_board("nrf52"), application_offset=OFFSET))
    bootloader = bytes(range(256)) * (OFFSET // 256)
    with attached(Kit()) as (kit,):
        kit.chip.board, kit.chip.flash[:OFFSET] = firmware.board, bootloader
        flash(firmware)
        assert min(kit.chip.erased_pages) == OFFSET
        assert_answers(kit, firmware)
        kit.chip.lock()
        with pytest.raises(BoardError, match="would remove the bootloader"):
            flash(firmware, recover=True)
        assert kit.chip.flash[:OFFSET] == bootloader


def test_a_missing_bootloader_is_pointed_out(firmware, caplog):
    with attached(Kit()), caplog.at_level(logging.WARNING, "mcutool"):
        flash(firmware, application_offset=OFFSET)
    assert "no bootloader to start the image at 0x26000" in caplog.text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"application_offset": 0x800}, "inside a flash sector"),
        ({"application_offset": 0x7FF00}, "reaches 0x00080000, where the NRF52832 has no flash"),
        ({"flash": Region(nrf52.RAM, 0x8000)}, "reaches 0x20000000"),
        ({"programming": Programming("nrf99")}, "no target called 'nrf99'"),
    ],
)
def test_a_board_file_that_does_not_suit_the_chip(firmware, changes, cause):
    with attached(Kit()) as (kit,):
        with pytest.raises(UsageError, match=cause):
            flash(firmware, **changes)
        assert_untouched(kit.chip)


def test_an_unplug_half_way_is_reported_and_the_next_attempt_works(firmware):
    with attached(Kit(is_recent=False)) as (kit,):
        kit.unplug_after_words = 100
        with pytest.raises(BoardError, match="stopped part-way: no such device"):
            flash(firmware)
        kit.unplug_after_words = None
        kit.chip.flash[400 : nrf52.PAGE] = b"\xff" * (nrf52.PAGE - 400)  # The power went too.
        kit.chip.power_cycle()
        flash(firmware)
        assert_answers(kit, firmware)


def test_pyocds_files_in_the_working_folder_are_ignored(firmware, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOCD_PROJECT_DIR", str(tmp_path / "absent"))
    (tmp_path / "pyocd.yaml").write_text("- not a table, so reading it is an error")
    (tmp_path / "pyocd_user.py").write_text("raise SystemExit('the script ran')")
    with attached(Kit()) as (kit,):
        flash(firmware)
        assert_answers(kit, firmware)
