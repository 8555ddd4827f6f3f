"""The cycle model, against figures worked out from docs/performance.md."""

import random
import subprocess

import pytest

from mcutool.device.emulator import timing
from mcutool.device.harness import meter_inference
from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from tests.device.models import toy
from tests.helpers.needs import need_program

PRICES = {
    "smlad r0, r1, r2, r3; str r0, [r1]; vadd.f32 s0, s1, s2": 3,
    "ldr r0, [r1]; ldrsb r0, [r1, r2]; vldr s0, [r1]; nop; ldrh r0, [r1]": 2 + 1 + 1 + 1 + 2,
    "ldr r0, [r1]; ldrd r0, r1, [r2]; ldr r0, [r1]; strd r0, r1, [r2]": 2 + 3 + 2 + 3,
    "vldr d0, [r1]; vstr d0, [r1]; vstr s0, [r1]": 3 + 3 + 2,
    "push {r4-r7, lr}; ldm r0!, {r1, r2}; stmdb r0, {r1, r2, r8}": 6 + 3 + 4,
    "vpush {d8-d9}; vldmia r0!, {s0-s2}; vstmdb r0!, {d0}; pop {r4, pc}": 5 + 4 + 3 + 3,
    "sdiv r0, r1, r2; vdiv.f32 s0, s1, s2; vsqrt.f32 s0, s1": 7 + 14 + 14,
    "vfma.f32 s0, s1, s2; vnmls.f32 s0, s1, s2; mla r0, r1, r2, r3": 3 + 3 + 1,
    "ite eq; ldreq r0, [r1]; udivne r0, r1, r2": 1 + 2 + 7,
}


@pytest.mark.parametrize(("source", "cycles"), PRICES.items())
def test_prices(source, cycles, tmp_path):
    assemble = [need_program("arm-none-eabi-as"), "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16"]
    subprocess.run(assemble, input=f".syntax unified; .thumb; {source}\n".encode(), cwd=tmp_path)
    subprocess.run(["arm-none-eabi-objcopy", "-Obinary", "a.out"], cwd=tmp_path, check=True)
    assert timing.block_cost((tmp_path / "a.out").read_bytes()) == (source.count(";") + 1, cycles)


@pytest.mark.parametrize("seed", range(20))
def test_the_caches_short_cut_is_exact(seed):
    draw = random.Random(seed)
    starts = [draw.randrange(4096) for _ in range(40)]
    lines = {start: timing.cache_lines(start, start + draw.randint(2, 400)) for start in starts}
    cache, recent = timing.InstructionCache(), []
    for _ in range(20):
        blocks, misses = draw.choices(draw.sample(starts, draw.randint(1, 20)), k=60), 0
        for line in (line for block in blocks for line in lines[block]):
            misses += line not in recent
            recent = [*(other for other in recent if other != line), line][-128:]
        assert cache.misses(blocks, lines) == misses


def test_the_meter_charges_for_branches_flash_and_cache_misses():
    body = r"""
        static const uint32_t constant = 1;
        uint32_t rounds = IN(uint32_t, 0)[0];
        const uint32_t *from = IN(uint32_t, 0)[1] & 1 ? &constant : IN(uint32_t, 0);
        __asm__ volatile(
            "sub sp, #400; str %0, [sp]; add sp, #400; b 1f; .balign 16\n"
            "1: ldr r3, [%1]; cmp %2, #0; beq.w 2f; .rept 1200; nop; .endr; .balign 16\n"
            "2: subs %0, #1; bne.w 1b"
            : "+l"(rounds) : "l"(from), "l"(IN(uint32_t, 0)[1] & 2) : "r3", "cc");
    """
    firmware = build_firmware(toy(body, inputs=[8]), load_board("nrf52"))

    def ten_rounds(mode):
        few, many = (
            meter_inference(firmware, [bytes([n, 0, 0, 0, mode, 0, 0, 0])]) for n in (2, 12)
        )
        assert 400 <= many.stack_bytes <= 440
        return (many.instructions - few.instructions).total(), (many.cycles - few.cycles).total()

    assert ten_rounds(0) == (50, 10 * (6 + 2 * 2))
    assert ten_rounds(1) == (50, 10 * (6 + 2 * 2 + 2))
    # The long way round is 152 lines, so each has left the cache before it is needed again.
    instructions, cycles = ten_rounds(2)
    assert 12_050 <= instructions <= 12_090
    assert cycles == instructions + 10 * (1 + 2 + 152 * 3)
