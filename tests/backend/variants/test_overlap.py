"""Window kernels in C, with the output as far into the input as the scheduler would put it.

The simulator reads a whole input before it writes, so its result is that of buffers kept apart.
"""

import inspect
import itertools
from dataclasses import replace

import pytest

from mcutool.backend.schedule.choices import Occupancy
from mcutool.backend.schedule.routines import CostedRoutine
from mcutool.backend.schedule.search_space import whole_step_choices
from mcutool.backend.variants.dsp.depthwise_column import DepthwiseColumnDsp
from mcutool.backend.variants.dsp.maximum import MaxPoolDsp
from mcutool.backend.variants.dsp.sum import GlobalAverageDsp
from mcutool.backend.variants.registry import variants
from mcutool.codegen.declarations import all_structs
from mcutool.ir.graph import DType, Tensor
from mcutool.ir.program import Buffer, Port, Program, Step, Storage, View
from mcutool.ir.program.struct import Access
from mcutool.ops.conv import IntegerConvolution
from mcutool.ops.conv_add import ConvAdd
from mcutool.ops.pool import PoolFloat, Pooling, PoolRescaled, PoolScaling
from mcutool.ops.quantization import FloatRange
from mcutool.ops.window import Window, WindowKernel
from mcutool.targets.cpu import Feature
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.cases import calls_for
from tests.backend.variants.qemu import board_for, run_in_qemu

MORE_ROWS = 9
CALLS_OF_A_KIND = 2
# An output of one row is all written before its input is done with, so the two never overlap.
WINDOWED = [
    variant
    for variant in variants()
    if issubclass(variant.replaces, WindowKernel) and variant is not GlobalAverageDsp
]


class Plain:
    """Has the bench run a kernel's own C."""

    alignment, over_read = 1, 0
    cycles = staticmethod(lambda kernel: 0)
    of = staticmethod(lambda kernel: kernel)


def taller(kernel):
    """The same layer on one whole image, with rows enough for an overlap to save something."""
    old, y = kernel.window, kernel.window.y
    y = replace(y, input=y.input + MORE_ROWS * y.stride, output=y.output + MORE_ROWS)
    window = Window.whole(1, y, old.x, (old.input_channels, old.output_channels))
    source = View.allocate("input", kernel.input.dtype, (y.input, old.x.input, old.input_channels))
    result = View.allocate("output", kernel.output.dtype, window.output_shape)
    kernel = replace(kernel, input=source, output=result, window=window)
    if isinstance(kernel, ConvAdd):
        addend = View.allocate("addend", result.dtype, result.shape)
        return replace(kernel, addend=addend, addend_rows_held=y.output)
    return kernel


def overlapped(kernel, routine):
    """With the output and the input that it runs into in one buffer, or None if none would be."""
    step = Step(kernel, routine, ())
    read = [operand.view for operand in step.operands if operand.access is Access.READ]
    *inputs, output = (Port(Tensor("", v.dtype, v.shape), v) for v in (*read, kernel.output))
    occupancy = Occupancy(Program(tuple(inputs), (output,), (step,)))
    overlap = list(whole_step_choices(step, 0, CostedRoutine(routine, 0), occupancy))[-1].overlap
    if overlap is None or not overlap.lead:
        return None
    shared = Buffer("shared", Storage.ARENA, overlap.nbytes)
    starts = {overlap.input: overlap.lead, overlap.output: 0}
    return kernel.with_views(
        lambda view: (
            replace(view, buffer=shared, offset=starts[view.buffer])
            if view.buffer in starts
            else view
        )
    )


def tight_calls(variant, kernels):
    """A few for each number of rows made at once, with outputs both wider and narrower."""
    kinds = {}
    for kernel in map(taller, kernels):
        if variant.cycles(kernel) is None:
            continue
        routine = variant.of(kernel)
        grows = kernel.output.nbytes >= kernel.input.nbytes
        calls = kinds.setdefault((type(kernel), routine.rows_at_once(), grows), [])
        if len(calls) < CALLS_OF_A_KIND and (tight := overlapped(kernel, routine)):
            calls.append((variant, Call(tight, (variant, kernel.window))))
    calls = list(itertools.chain(*kinds.values()))
    assert calls, variant
    return calls


def kernels_of(variant, most=40):
    return [call.kernel for call in calls_for(variant)[:most]]


def run(calls, needs):
    bench = Bench(calls)
    bench.assert_matches_simulator(run_in_qemu(bench, board_for(needs), None))


@pytest.mark.parametrize("needs", list(dict.fromkeys(each.needs for each in WINDOWED)), ids=str)
def test_variants_keep_clear_of_the_input_that_they_still_need(needs):
    family = [variant for variant in WINDOWED if variant.needs == needs]
    run([call for each in family for call in tight_calls(each, kernels_of(each))], needs)


def other_pools(pool, pooling):
    shared = {"window": pool.window, "pooling": pooling}
    scaling = PoolScaling(input_zero_point=3, factor=0.7, zero_point=9, range=pool.range)
    floats = View.allocate("floats", DType.FLOAT32, ())
    return (
        replace(pool, pooling=Pooling.AVERAGE),
        PoolRescaled(input=pool.input, output=pool.output, scaling=scaling, **shared),
        PoolFloat(input=floats, output=floats, range=FloatRange(low=-9, high=9), **shared),
    )


def test_plain_kernels_keep_clear_of_the_input_that_they_still_need():
    one_of_each = {
        variant.replaces: variant for variant in WINDOWED if variant.needs != Feature.RV32
    }
    kernels = [kernel for each in one_of_each.values() for kernel in kernels_of(each, 8)]
    for pool, pooling in zip(kernels_of(MaxPoolDsp, 6), itertools.cycle(Pooling)):
        kernels += other_pools(pool, pooling)
    calls = tight_calls(Plain, kernels)
    every = {kind for kind in all_structs(WindowKernel) if not inspect.isabstract(kind)}
    assert {type(call.kernel) for _, call in calls} >= every - {IntegerConvolution}
    run(calls, Feature.FPU)


def test_a_variant_that_understates_its_rows_is_caught(monkeypatch):
    monkeypatch.setattr(DepthwiseColumnDsp, "rows_at_once", lambda self: 1)
    calls = tight_calls(DepthwiseColumnDsp, kernels_of(DepthwiseColumnDsp))
    with pytest.raises(AssertionError, match="Mismatched elements"):
        run(calls, Feature.DSP)
