"""A bootloader or a radio stack is overwritten only when that is asked for."""

import random
import struct
from dataclasses import replace

import pytest

from mcutool.device.flashing import Erasing, find_probes
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError
from mcutool.targets.board import load_board
from mcutool.targets.pyocd_targets import load_target
from tests.device.models import RUNNING_SUM, running_sum_firmware
from tests.helpers.debugged_chips import Stm32l475
from tests.helpers.kits import BareKit, Kit, attached

STM32_FLASH = Stm32l475.flash_origin


def program_at(address, text=b""):
    """A vector table, and 3 KB that stand for code. It faults at once, if it is run."""
    table = struct.pack("<4I", 0x2000_8000, address + 0x101, address + 0x111, address + 0x121)
    return (table + bytes(240) + b"\x00\xde" + text + random.Random(address).randbytes(3072))[:3072]


def softdevice(end):
    info = struct.pack("<2I", 0x51B1_E5DB, end)
    return {0: program_at(0), 0x1000: b"\x5a" * (end - 0x1000), 0x3004: info}


def fill(chip, contents):
    for offset, content in contents.items():
        chip.flash[offset : offset + len(content)] = list(content)


def flash(firmware, **erasing):
    find_probes()[0].program(firmware.board, firmware.image, Erasing(**erasing))


def assert_refused(chip, firmware, match, **erasing):
    before = bytes(chip.flash)
    with pytest.raises(BoardError, match=f"(?s){match}.*--overwrite-bootloader"):
        flash(firmware, **erasing)
    assert (bytes(chip.flash) == before, chip.is_halted) == (True, False)


@pytest.mark.parametrize(
    ("contents", "found"),
    [
        (
            {0x8000: program_at(STM32_FLASH + 0x8000)},
            "second program starts at 0x8008000.*= 0x8000",
        ),
        ({0x40000: struct.pack("<I", 0x96F3_B83D)}, "second program starts at 0x8040000"),
        ({0x2FFE: b"UF2 Bootloader v3"}, "text 'Bootloader'"),
        ({0x800: "Boot loader".encode("utf-16-le")}, "text 'Boot loader'"),
    ],
    ids=["before an application", "MCUboot", "alone", "in a USB descriptor"],
)
def test_a_bootloader_on_any_chip(contents, found):
    firmware = build_firmware(RUNNING_SUM, load_target(Stm32l475.target))
    with attached(BareKit(Stm32l475())) as (kit,):
        fill(kit.chip, {0: program_at(STM32_FLASH)} | contents)
        assert_refused(kit.chip, firmware, found, recover=True)
        flash(firmware, overwrite_bootloader=True)
        flash(firmware)  # What is left of it is no reason to ask again.
        assert bytes(kit.chip.flash).startswith(firmware.image)


def test_an_ordinary_application_is_replaced():
    firmware = running_sum_firmware()
    with attached(Kit()) as (kit,):
        fill(kit.chip, {0: random.Random(0).randbytes(300_000)})
        fill(kit.chip, {0: program_at(0, b"Hello")})
        flash(firmware)
        assert kit.chip.flash.startswith(firmware.image)


def test_a_softdevice_on_a_shipped_board(cli, example):
    with attached(Kit()) as (kit,):
        fill(kit.chip, softdevice(0x26000))
        for command in "flash", "test", "profile":
            status, out, err = cli(command, example, "--board", "nrf52")
            assert (status, out, kit.chip.erased_pages) == (3, "", [])
            assert all(text in err for text in ("SoftDevice", "0x26000", "--overwrite-bootloader"))
        words = "test", example, "--board", "nrf52", "--samples", 1, "--overwrite-bootloader"
        assert cli(*words)[0] == 0


def behind(offset):
    return build_firmware(RUNNING_SUM, replace(load_board("nrf52"), application_offset=offset))


def test_an_offset_must_clear_the_softdevice():
    with attached(Kit()) as (kit,):
        fill(kit.chip, softdevice(0x27000))
        assert_refused(kit.chip, behind(0x26000), "SoftDevice.*= 0x27000")
        flash(behind(0x27000))
        assert min(kit.chip.erased_pages) == 0x27000


def test_nordics_bootloader_at_the_end_of_flash():
    with attached(Kit()) as (kit,):
        fill(kit.chip, {0: program_at(0), 0x78000: program_at(0x78000)})
        kit.chip.uicr[0x14:0x18] = struct.pack("<I", 0x78000)
        assert_refused(kit.chip, running_sum_firmware(), "master boot record")
        assert_refused(kit.chip, behind(0x77000), "overwrite the bootloader at 0x78000")
        assert_refused(kit.chip, behind(0x70000), "bootloader at 0x78000", slot_bytes=0x8000)
        flash(behind(0x70000))
