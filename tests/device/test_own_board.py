"""A board in the user's folder, from its file to a running image."""

import io
import struct
from dataclasses import replace
from pathlib import Path

import pytest
from intelhex import IntelHex

import mcutool
from mcutool.backend.fit import Footprint, find_misfit
from mcutool.device.harness import open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError, DoesNotFitError, ToolchainError, UsageError
from mcutool.targets.architecture import CORTEX_M
from mcutool.targets.board import load_board
from tests.device.boards import own_board, with_offset
from tests.device.models import RUNNING_SUM, assert_sums_correctly, running_sum_firmware, toy
from tests.helpers.needs import need_program

MODEL = Path(__file__).parents[2] / "examples" / "digits" / "digits.circle"
OWN_CHIP = ('"cmsdk"', '"acme"')
NO_EMULATOR = ('[qemu]\nmachine = "mps2-an386"', "")
DRIVER = """\
/* \xa9 Acme */
#include "acme.h"
#include "mcu_board.h"
#include "mcu_chip.h"

void mcu_chip_init(void) { UART[4] = MCU_BOARD_CLOCK_HZ / MCU_BOARD_UART_BAUD; UART[2] = 0xB; }
int mcu_chip_read(void)
{
    while (!(UART[1] & 2)) { mcu_sleep_until(MCU_BOARD_UART_INTERRUPT); }
    UART[3] = 2;
    return (int)UART[0];
}
void mcu_chip_write(const uint8_t *data, size_t size)
{
    while (size--) { UART[0] = *data++; while (UART[1] & 1) {} }
}
mcu_counter_t *mcu_chip_start_timer(void) { return NULL; }
"""


def acme(parent, *edits, driver=DRIVER):
    folder = own_board(parent, "mps2-an386", OWN_CHIP, *edits)
    (folder / "acme.c").write_text(driver, encoding="cp1252", newline="\r\n")
    (folder / "acme.h").write_text("#define UART (&MCU_REGISTER(MCU_BOARD_UART_ADDRESS))\n")
    return folder


def test_a_driver_in_the_folder_runs_the_model(tmp_path):
    need_program(CORTEX_M.qemu)
    verdict = mcutool.test(MODEL, board=acme(tmp_path), samples=1)
    assert (verdict.on, verdict.board, verdict.passed) == ("emulator", "my board", True)
    assert "simulator" in verdict.references


def test_a_driver_that_does_not_link_is_named(tmp_path):
    with pytest.raises(ToolchainError, match="mcu_chip_init") as caught:
        build_firmware(toy(), load_board(acme(tmp_path, driver="int unused;")))
    assert "acme.c" in caught.value.remedy


def test_without_an_emulator_only_the_simulator_runs(tmp_path, cli):
    board = acme(tmp_path, NO_EMULATOR)
    status, _, err = cli("test", "--board", board, MODEL)
    assert status == 0
    assert "only the simulator ran" in err
    verdict = mcutool.test(MODEL, board=board, samples=1)
    assert (verdict.on, verdict.references) == ("sim", ())
    with pytest.raises(UsageError, match="has no emulator"):
        mcutool.test(MODEL, board=board, on="emulator")
    with pytest.raises(BoardError, match="has no emulator"):
        mcutool.profile(MODEL, board=board)


@pytest.mark.parametrize("like", ["nrf52840", "nucleo-f429zi"])
def test_an_image_runs_at_its_offset_and_holds_nothing_below(tmp_path, like):
    board = load_board(own_board(tmp_path, like, with_offset(0x2_0000)))
    if board.qemu:
        need_program(CORTEX_M.qemu)
    read_vtor = toy("*OUT(uint32_t, 0) = *(volatile uint32_t *)0xE000ED08;", outputs=[4])
    firmware, origin = build_firmware(read_vtor, board), board.flash.origin + 0x2_0000
    records = IntelHex(io.StringIO(firmware.files["firmware.hex"].decode()))
    assert (records.minaddr(), records.tobinstr()) == (origin, firmware.image)
    assert firmware.flash_bytes == len(firmware.image) < 0x4000
    assert firmware.inference_stack_bytes is not None
    with open_emulator(firmware) as device:
        assert device.infer([]).outputs == (struct.pack("<I", origin),)


def test_the_offset_counts_against_flash():
    board = replace(load_board("nrf52"), application_offset=0x7_F000)
    with pytest.raises(DoesNotFitError, match="the board has 4,096"):
        raise find_misfit(Footprint(4097, 0), board)


def test_flash_may_lie_above_ram(tmp_path):
    board = load_board(own_board(tmp_path, "mps2-an386", ("0x0000_0000", "0x6000_0000")))
    usual = running_sum_firmware("mps2-an386", None)
    assert build_firmware(RUNNING_SUM, board).ram_bytes == usual.ram_bytes


def test_an_emulator_with_less_memory_than_its_board_says_so():
    need_program(CORTEX_M.qemu)
    large = replace(running_sum_firmware("nucleo-f429zi", None), ram_bytes=150_000)
    with pytest.raises(DoesNotFitError, match="not its emulator"), open_emulator(large):
        pass


@pytest.mark.parametrize(
    ("wiring", "cause"),
    [
        ({"tx_pin": "P0.07"}, "TX on P0.06, and the board's is wired to P0.07"),
        ({"rx_pin": "P1.08"}, "RX on P0.08, and the board's is wired to P1.08"),
        ({"baud": 9600}, "baud, and the board's at 9,600"),
    ],
)
def test_the_emulated_nrf52_refuses_an_image_for_other_wiring(wiring, cause):
    firmware = running_sum_firmware("nrf52", None)
    board = replace(firmware.board, uart=replace(firmware.board.uart, **wiring))
    with (
        pytest.raises(BoardError, match=cause),
        open_emulator(replace(firmware, board=board)) as device,
    ):
        assert_sums_correctly(device)


def test_the_emulated_nrf52_refuses_floats_with_the_fpu_off():
    body = """
        *(volatile uint32_t *)0xE000ED88 = *IN(uint32_t, 0);
        __asm__ volatile("dsb\\n isb" ::: "memory");
        *OUT(float, 0) = IN(float, 0)[1] * IN(float, 0)[1];
    """
    firmware = build_firmware(toy(body, inputs=[8], outputs=[4]), load_board("nrf52"))
    with open_emulator(firmware) as device:
        assert device.infer([struct.pack("<If", 0xF << 20, 3)]).outputs == (struct.pack("<f", 9),)
    with open_emulator(firmware) as device, pytest.raises(BoardError, match="FPU off"):
        device.infer([struct.pack("<If", 0, 3)])


def test_the_manuals_board_is_profiled_as_the_kit_with_its_chip_is(tmp_path):
    manual = (MODEL.parents[2] / "docs" / "own-board.md").read_text(encoding="utf-8")
    (tmp_path / "board.toml").write_text(manual.split("```toml")[1].split("```")[0])
    own, kit = (mcutool.profile(MODEL, board=b, on="emulator") for b in (tmp_path, "nrf52840"))
    assert own.instructions == kit.instructions > 0
