"""A board with several RAMs has its arena in the fastest that holds it."""

import struct
from dataclasses import replace

import pytest

import mcutool
from mcutool.device.harness import open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import DoesNotFitError
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board import Region, load_board
from tests.device.boards import own_board
from tests.device.models import toy
from tests.helpers.needs import need_program

FAST, MIDDLE, SLOW = (
    Region(0x2000_0000, 4096),
    Region(0x2001_0000, 8192),
    Region(0x2002_0000, 16384),
)
BOARD = replace(load_board("nrf52840"), ram=FAST, slower_ram=(MIDDLE, SLOW))
GUARD_BYTES = 32
SMALL_RAM = "[ram]\norigin = 0x2100_0000\nsize = 2048"


def telling_its_address(arena_bytes):
    return toy(
        "*OUT(uint32_t, 0) = (uintptr_t)OUT(uint8_t, 0);", outputs=[4], inputs=[arena_bytes - 16]
    )


@pytest.mark.parametrize(
    ("arena_bytes", "region"), [(1024, FAST), (8192 - 2 * GUARD_BYTES, MIDDLE), (8192 - 48, SLOW)]
)
def test_the_arena_lies_in_the_first_that_holds_it(arena_bytes, region, cross_cc):
    firmware = build_firmware(telling_its_address(arena_bytes), BOARD, cross_cc)
    with open_emulator(firmware) as device:
        (address,) = struct.unpack("<I", device.infer([bytes(arena_bytes - 16)]).outputs[0])
    assert region.origin <= address < region.end
    assert firmware.footprint.arena_region(BOARD) == region


def test_an_arena_is_not_split():
    with pytest.raises(DoesNotFitError, match="RAM"):
        build_firmware(telling_its_address(SLOW.size), BOARD)


def test_the_statics_must_fit_the_fastest():
    library = toy("big[*IN(uint8_t, 0)]++;", inputs=[1], preamble="static volatile char big[4096];")
    with pytest.raises(DoesNotFitError, match="the board has 4,096"):
        build_firmware(library, BOARD)


def test_the_arena_and_new_weights_share_a_slower_ram(tmp_path, example, cli):
    """The driver of this board cannot write flash, so the blob has nowhere else to go."""
    need_program(CORTEX_M.qemu)
    edits = ("stack_bytes = 2048", "stack_bytes = 1536"), ("[ram]", f"{SMALL_RAM}\n[[slower_ram]]")
    board = own_board(tmp_path, "mps2-an386", *edits)
    assert "The arena is in slower RAM" in cli("build", "--board", board, example)[1]
    assert mcutool.test(example, board=board, on="emulator", samples=1, update=[example])
