"""Watches every load near an operand, in the built-in emulator, or for Helium by QEMU's MPU."""

import itertools
from unittest import mock

import pytest
import unicorn

from mcutool.backend.variants.mve.conv import PointwiseMve
from mcutool.backend.variants.registry import variants
from mcutool.device.architectures.cortex_m import core as cortex_m
from mcutool.device.harness import open_emulator
from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from mcutool.targets.cpu import Feature
from tests.backend.variants.bench import Bench
from tests.backend.variants.cases import calls_for
from tests.backend.variants.qemu import board_for, run_in_qemu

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


def run_between_fences(chosen):
    """Memory that faults starts just after the bytes that each operand's variant declares."""
    bench = Bench([(each, call) for each in chosen for call in calls_for(each)], is_fenced=True)
    bench.assert_matches_simulator(
        run_in_qemu(bench, board_for(Feature.MVE), None, "-DBENCH_FENCES")
    )


@pytest.mark.parametrize("variant", [each for each in variants() if Feature.MVE in each.needs])
def test_no_helium_variant_reads_further_than_it_declares(variant):
    run_between_fences([variant])


def test_the_fences_catch_a_read_that_is_not_declared(monkeypatch):
    monkeypatch.setattr(PointwiseMve, "over_read", 0)
    with pytest.raises(AssertionError, match="the core faulted"):
        run_between_fences([PointwiseMve])
