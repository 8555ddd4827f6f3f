"""The Pico's image, from its UF2 file through the boot ROM to USB, in rp2040py."""

import struct
from dataclasses import replace

import pytest
from rp2040py.device.load_flash import load_uf2

import mcutool
from mcutool.device.harness import Timeouts, open_emulator
from mcutool.device.harness.rp2040 import Chip
from mcutool.device.toolchain import build_firmware
from mcutool.support.errors import BoardError
from mcutool.targets.board import load_board
from tests.device.models import running_sum_firmware, toy
from tests.device.test_faults import OVERFLOW, TRAP, WILD_READ, fault_of, sabotaged

PICO = load_board("pico")


@pytest.fixture
def firmware():
    return running_sum_firmware("pico", None)


def test_it_passes_with_its_own_weights_and_with_new_ones(example):
    verdict = mcutool.test(example, board="pico", samples=1, update=[example])
    assert (verdict.on, verdict.passed, len(verdict.updates)) == ("emulator", True, 1)
    assert verdict.timing.method == "instructions"


def test_the_uf2_file_holds_the_image_for_an_rp2040(firmware, tmp_path):
    uf2, chip = firmware.files["firmware.uf2"], Chip(b"", PICO.clock_hz)
    (tmp_path / "a.uf2").write_bytes(uf2)
    load_uf2(str(tmp_path / "a.uf2"), chip.mcu)
    assert bytes(chip.mcu.flash[: len(firmware.image) + 256]) == firmware.image + b"\xff" * 256
    count = -(-len(firmware.image) // 256)
    assert list(struct.iter_unpack("<8s6I476xI", uf2)) == [
        (b"UF2\nWQ]\x9e", 0x2000, 0x1000_0000 + 256 * n, 256, n, count, 0xE48B_FF56, 0x0AB1_6F30)
        for n in range(count)
    ]


def test_the_boot_rom_starts_no_image_with_a_wrong_checksum(firmware):
    damaged = bytearray(firmware.image)
    damaged[252] ^= 1
    firmware = replace(firmware, files={**firmware.files, "firmware.bin": bytes(damaged)})
    with pytest.raises(BoardError, match="stopped near 0x0000"), open_emulator(firmware):
        pass


@pytest.mark.parametrize(("baud", "is_restarted"), [(1200, True), (115_200, False)])
def test_only_1200_baud_has_the_boot_rom_restart_the_chip(firmware, baud, is_restarted):
    chip = Chip(firmware.image, PICO.clock_hz)
    chip.boot()
    run_a_while(chip)
    chip.host.set_line_coding(baud)
    run_a_while(chip)
    is_armed = (
        chip.mcu.watchdog.scratch_data[4] == 0xB007_C0D3
    )  # The ROM's mark for a watchdog's restart.
    assert is_armed == is_restarted


def run_a_while(chip):
    batches = iter(range(20))
    chip.run_until(lambda: next(batches, None) is None)


def test_the_timer_counts_instructions():
    loop = """
        uint32_t left = *IN(uint32_t, 0);
        __asm__ volatile(".syntax unified\\n 1: subs %0, #1\\n bne 1b" : "+l"(left) :: "cc");
    """
    with open_emulator(build_firmware(toy(loop, inputs=[4]), PICO)) as device:
        short, long = (device.infer([struct.pack("<I", n)]).cycles for n in (1, 1001))
    assert long - short == 2000


@pytest.mark.parametrize(
    ("action", "cause"), [(TRAP, "undefined"), (WILD_READ, "70000000"), (OVERFLOW, "1fff")]
)
def test_a_fault_gives_its_layer(action, cause):
    message = fault_of(sabotaged("pico", None), action)
    assert cause in message
    assert message.endswith("It was in layer 1 (ABS 'second').")


def test_a_hang_ends():
    hanging = build_firmware(toy('for (;;) { __asm__ volatile(""); }'), PICO)
    with (
        open_emulator(hanging, Timeouts(inference_seconds=0.5)) as device,
        pytest.raises(BoardError, match="still busy"),
    ):
        device.infer([])
