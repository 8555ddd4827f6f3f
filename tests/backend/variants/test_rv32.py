"""What is particular to the RISC-V variants."""

from dataclasses import replace

import pytest
import unicorn

from mcutool.backend.variants.registry import variants
from mcutool.backend.variants.rv32.add import AddRv32
from mcutool.backend.variants.rv32.conv import ConvRv32
from mcutool.backend.variants.rv32.dense import DenseRv32
from mcutool.backend.variants.rv32.depthwise import DepthwisePixelRv32, DepthwiseRv32
from mcutool.device.harness import Timeouts, meter_inference
from mcutool.device.harness.device import Device
from mcutool.device.harness.emulated import UnicornTransport
from mcutool.device.harness.link import Link
from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from mcutool.targets.cpu import Feature, find_cpu
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.cases import calls_for
from tests.backend.variants.choice import fastest_routine
from tests.backend.variants.convolutions import POINT, Values, layer, same

BOARD = load_board("riscv-virt")
FAMILY = [variant for variant in variants() if variant.needs == Feature.RV32]
LAYERS = [
    (ConvRv32, layer(same(4, 3), same(8, 3), 32, 16), 2.6),
    (ConvRv32, layer(same(6, 1), same(5, 1), 64, 64), 2.6),
    (DenseRv32, layer(POINT, POINT, 128, 64), 3.5),
    (DepthwiseRv32, layer(same(6, 3), same(24, 3), 16, 16, groups=16), 4.3),
    (DepthwiseRv32, layer(same(7, 5), same(7, 5), 9, 9, groups=9), 3.0),
    (DepthwisePixelRv32, layer(same(12, 9), POINT, 48, 48, groups=48), 8.0),
]
"""With the most instructions that each may take for a product."""


@pytest.mark.parametrize("cpu", ["rv32imc", "rv32imac", "rv32imafc"])
@pytest.mark.parametrize("nibbles", [False, True])
def test_geometry_chooses_the_routine(cpu, nibbles):
    for variant, case, _ in LAYERS:
        kernel = replace(case, nibbles=nibbles).kernel()
        assert type(fastest_routine(kernel, find_cpu(cpu))) is variant


def test_instructions_stay_within_their_budgets_and_near_their_estimates():
    cases = [(v, replace(case, nibbles=n)) for v, case, _ in LAYERS for n in (False, True)]
    bench = Bench([(variant, Call(case.kernel())) for variant, case in cases])
    firmware = build_firmware(bench.library, BOARD)
    counts = meter_inference(firmware, [next(bench.samples()).tobytes()]).instructions
    for number, (variant, case, budget) in enumerate(LAYERS):
        int8, int4, kernel = counts[4 * number + 1], counts[4 * number + 3], case.kernel()
        assert int8 <= budget * kernel.weights.size * kernel.row_count * case.window.x.output, case
        assert int4 <= 1.15 * int8, case
        assert variant.cycles(kernel) == pytest.approx(int8, rel=0.25), case


@pytest.mark.parametrize(("variant", "case", "_"), LAYERS[:3])
def test_int4_weights_stay_packed(variant, case, _):
    int8, int4 = (variant.of(replace(case, nibbles=n).kernel()).filters for n in (False, True))
    assert int8.table_bytes - int4.table_bytes == case.kernel().weights.size // 2


def test_the_code_does_not_depend_on_weights_or_scales():
    for variant, case, _ in LAYERS:
        kernels = [replace(case, values=v, seed=seed).kernel() for v in Values for seed in range(3)]
        routines = [variant.of(kernel) for kernel in kernels]
        assert len({variant.cycles(kernel) for kernel in kernels}) == 1
        assert len({(*r.constant_arguments(), r.filters.table_bytes) for r in routines}) == 1
    sums = [AddRv32.of(call.kernel) for call in calls_for(AddRv32)]
    assert {each.has_formula for each in sums} == {False, True}
    assert len({each.run for each in sums}) == 1


def test_no_access_is_unaligned_or_beside_an_operand():
    """Many cores trap on an unaligned access, and neither emulator does."""
    calls = [(variant, call) for variant in FAMILY for call in calls_for(variant)[:60:6]]
    bench = Bench(calls, guard_bytes=33)
    sample, firmware = next(bench.samples()).tobytes(), build_firmware(bench.library, BOARD)
    accesses = set()
    with UnicornTransport(firmware, Timeouts()) as transport:
        device = Device(Link(transport, Timeouts()), firmware)
        device.write_inputs([sample])
        start = BOARD.ram.origin + transport.machine.peek(
            range(BOARD.ram.origin, BOARD.ram.end)
        ).index(sample)
        transport.machine._core.hook_add(
            unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE,
            lambda _core, _access, address, size, *_: accesses.add((address, size)),
        )
        transport.machine._core.ctl_flush_tb()
        device.invoke()
    assert not [address for address, size in accesses if address % size]
    touched = {at - start + i for at, size in accesses for i in range(size)} & {*range(len(sample))}
    owned = {p.offset + i for p in bench.places.values() for i in range(p.nbytes)}
    assert len(owned) / 4 < len(touched)
    assert touched <= owned
