"""Watches every load near an operand, in the built-in emulator. That has no Helium."""

import itertools
from unittest import mock

import unicorn

from mcutool.backend.variants.registry import variants
from mcutool.device.architectures.cortex_m import core as cortex_m
from mcutool.device.harness import open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from mcutool.targets.cpu import Feature
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases import calls_for

BOARD = load_board("nrf52840")
WATCHED_BYTES = 16
CALLS_PER_VARIANT = 4


def furthest_reads(calls):
    """For each variant, the most bytes past the end of an operand that it loads."""
    bench = Bench(calls, guard_bytes=4 * WATCHED_BYTES + 1)
    sample = next(bench.samples()).tobytes()
    core, loads = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB), []

    def note(_core, _access, address, size, _value, watched):
        variant, end = watched
        loads.append((variant, address + size - end))

    def watch(variant, end):
        first, last = end - 3, end + WATCHED_BYTES  # A word may start before the end.
        core.hook_add(unicorn.UC_HOOK_MEM_READ, note, (variant, end), first, last)

    firmware = build_firmware(bench.library, BOARD)
    with mock.patch.object(cortex_m, "Uc", return_value=core), open_emulator(firmware) as device:
        (result,) = device.infer([sample]).outputs
        start = BOARD.ram.origin + core.mem_read(BOARD.ram.origin, BOARD.ram.size).index(result)
        watch(None, start + 3)  # The runner reads the first guard as it starts to send the result.
        for variant, call in calls:
            for buffer in {each.view.buffer for each in call.kernel.operands()} & set(bench.places):
                watch(variant, start + bench.places[buffer].offset + buffer.nbytes)
        core.ctl_flush_tb()
        assert device.infer([sample]).outputs[0] == result
    by_kernels = itertools.takewhile(lambda load: load[0] is not None, loads)
    return dict(sorted(by_kernels, key=lambda load: load[1]))


def test_no_variant_reads_further_than_it_declares():
    """test_rv32.py watches the RISC-V ones."""
    chosen = (each for each in variants() if not each.needs & (Feature.MVE | Feature.RV32))
    calls = [(each, call) for each in chosen for call in calls_for(each)[5::7][:CALLS_PER_VARIANT]]
    furthest = furthest_reads(calls)
    assert any(beyond > 0 for beyond in furthest.values()), "the watch sees nothing"
    assert {each: beyond for each, beyond in furthest.items() if beyond > each.over_read} == {}
