"""Calls of the DSP variants for arithmetic, pools, reductions and copies."""

import itertools
import math
from dataclasses import replace

import numpy as np

from mcutool.backend.variants.dsp.binary import AddDsp, ByteAddDsp, ByteMulDsp, MulDsp, PreluDsp
from mcutool.backend.variants.dsp.copy import CopyDsp
from mcutool.backend.variants.dsp.elements import NARROW_TYPES
from mcutool.backend.variants.dsp.maximum import MaxPoolDsp, ReduceMaxDsp
from mcutool.backend.variants.dsp.ramp import RampDsp
from mcutool.backend.variants.dsp.sum import GlobalAverageDsp, QuantizedSumDsp
from mcutool.backend.variants.portable.pool import PoolPortable
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Padding
from mcutool.ir.program import View
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Mul, Prelu, Term
from mcutool.ops.copy import Copy, scalar
from mcutool.ops.pool import Pool, Pooling
from mcutool.ops.quantization import Range, Scale
from mcutool.ops.reduce.groups import Groups
from mcutool.ops.reduce.kernels import QuantizedSum, Reduce, Reduction
from mcutool.ops.reduce.rescaling import Rescaling
from mcutool.ops.unary.ramps import MapRamp, Ramp
from mcutool.ops.walk import Walk, broadcast_shape, dense_strides
from mcutool.ops.window import Axis, Window
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def _value(random, dtype):
    low, high = dtype.limits
    return pick(random, low, high, 0, *random.integers(low, high, 2).tolist())


def _range(random, dtype, zero_point):
    low, high = dtype.limits
    narrow = sorted(random.integers(low, high, 2).tolist())
    low, high = pick(random, (low, high), (low, high), (zero_point, high), narrow)
    return Range(low=low, high=high)


def _factor(random, least, most):
    """Between two powers of two. Round ones give many ties."""
    exponent = random.uniform(least, most)
    return pick(random, 1, 0.75) * 2.0 ** pick(random, exponent, round(exponent))


def _binary(random, kind, dtype, factor, **parameters):
    rows, length = int(random.integers(2, 6)), int(random.integers(1, 40))
    others = (rows, length), (rows, length), (length,), (rows, 1), ()
    shapes = pick(random, *(((rows, length), other) for other in others), ((rows, 1), (length,)))
    left, right = (View.allocate("input", dtype, s) for s in shapes[:: pick(random, 1, -1)])
    output = View.allocate("output", dtype, broadcast_shape(*shapes))
    zero_point = _value(random, dtype)
    kernel = kind.over(
        left,
        right,
        output,
        output_scale=Scale.of(factor),
        output_zero_point=zero_point,
        range=_range(random, dtype, zero_point),
        **parameters,
    )
    return replace(kernel, output=pick(random, output, *kernel.in_place()).reshape(output.shape))


def draw_add(random, dtype, operation):
    is_squared, is_wide = operation is Arithmetic.SQUARED_DIFFERENCE, dtype is DType.INT16
    bits = (0 if is_wide else 7) if is_squared else (15 if is_wide else 20)
    scales = [0.5, 0.5 * _factor(random, pick(random, -2, -2, -22), 0)][:: pick(random, 1, -1)]
    left, right = (
        Term(zero_point=_value(random, dtype), headroom_bits=bits, scale=Scale.of(scale))
        for scale in scales
    )
    usual = (-15 if is_wide else -21) if is_squared else -bits
    factor = _factor(random, usual - 1, usual + pick(random, 2, 2, 9))
    return _binary(
        random, Add, dtype, factor, operation=operation, left_term=left, right_term=right
    )


def _draw_mul(random, dtype):
    factor = _factor(random, *pick(random, (-8 * dtype.nbytes() - 1, -4), (-4, 3), (-31, 30)))
    # A product of int16 must fit in int32.
    left, right = (_value(random, dtype) // (8 if dtype is DType.INT16 else 1) for _ in range(2))
    return _binary(random, Mul, dtype, factor, left_zero_point=left, right_zero_point=right)


def _draw_prelu(random, dtype):
    left, right = (_value(random, dtype) // (8 if dtype is DType.INT16 else 1) for _ in range(2))
    return _binary(
        random,
        Prelu,
        dtype,
        _factor(random, -8 * dtype.nbytes() - 1, pick(random, -4, 2)),
        left_zero_point=left,
        right_zero_point=right,
        positive_scale=Scale.of(pick(random, 1, _factor(random, -3, 3))),
    )


def _draw_ramp(random, dtype):
    given, count = pick(random, *NARROW_TYPES), int(random.integers(1, 90))
    source, result = (View.allocate("array", each, (count,)) for each in (dtype, given))
    usual = 8 * (given.nbytes() - dtype.nbytes())
    above, zero_point = (
        pick(random, 1, _factor(random, usual - 3, usual + 2)),
        _value(random, given),
    )
    ramp = Ramp(
        input_zero_point=_value(random, dtype),
        above=Scale.of(above),
        below=Scale.of(above * pick(random, 1, _factor(random, -5, 1))),
        below_sign=pick(random, 1, 1, -1),
        output_zero_point=zero_point,
        range=_range(random, given, zero_point),
    )
    kernel = MapRamp(input=source, output=result, count=count, ramp=ramp)
    return replace(kernel, output=pick(random, result, source)) if given is dtype else kernel


def draw_pool(random, dtype, poolings=(Pooling.MAX,)):
    padding = pick(random, Padding.SAME, Padding.VALID)

    def axis(largest):
        size = int(random.integers(1, largest))
        taps = int(random.integers(1, (size if padding is Padding.VALID else 7) + 1))
        return Axis.of(size, taps, pick(random, 1, 2, 3), 1, padding)

    channels = pick(random, 2, 3, 4, 5, 6, 7, 8, 13, 22)
    window = Window.whole(pick(random, 1, 1, 2), axis(6), axis(10), (channels, channels))
    rows = None
    if pick(random, False, True):
        row = int(random.integers(window.output_rows_held))
        rows = range(row, row + 1)
        window = replace(window, input_rows_held=window.y.taps, output_rows_held=pick(random, 1, 2))
    kernel = Pool(
        input=View.allocate("input", dtype, (window.input_rows_held, window.x.input, channels)),
        output=View.allocate("output", dtype, (window.output_rows_held, window.x.output, channels)),
        window=window,
        pooling=pick(random, *poolings),
        range=_range(random, dtype, 0),
    )
    return Call(kernel, kernel, rows)


def _draw_reduction(random, dtype):
    shape = *random.integers(1, 5, 3).tolist(), pick(random, 2, 4, 7, 8, 21)
    axes = pick(random, (1, 2), (1, 2), (0,), (1,), (2,), (3,), (0, 2), (2, 3))
    kept = tuple(extent for axis, extent in enumerate(shape) if axis not in axes)
    return Reduce(
        input=View.allocate("input", dtype, shape),
        output=View.allocate("output", dtype, kept),
        groups=Groups.of(shape, axes),
        reduction=Reduction.MAX,
        identity=scalar(dtype.limits[0], dtype),
    )


def _draw_sum(random, dtype):
    like, zero_point = _draw_reduction(random, dtype), _value(random, dtype)
    rescaling = Rescaling(
        input_zero_point=_value(random, dtype),
        scale=Scale.of(_factor(random, -2, 2) / like.groups.size),
        zero_point=zero_point,
        range=_range(random, dtype, zero_point),
    )
    return QuantizedSum(
        input=like.input, output=like.output, groups=like.groups, rescaling=rescaling
    )


def _draw_average(random, dtype):
    y, x = (Axis(input=size, output=1, taps=size) for size in random.integers(1, 5, 2).tolist())
    batches, channels = pick(random, 1, 3), pick(random, 3, 4, 5, 6, 7, 12, 131)
    window, rows = Window.whole(batches, y, x, (channels, channels)), None
    if pick(random, False, True):
        window = replace(window, input_rows_held=y.input + pick(random, 0, 1), output_rows_held=1)
        rows = range(batches - 1, batches)
    kernel = Pool(
        input=View.allocate("input", dtype, (window.input_rows_held, x.input, channels)),
        output=View.allocate("output", dtype, (window.output_rows_held, 1, channels)),
        window=window,
        pooling=Pooling.AVERAGE,
        range=_range(random, dtype, 0),
    )
    return Call(kernel, kernel, rows)


def _strided(random, dtype, shape, steps):
    """A view, and a start and strides that take `shape` from it."""
    chosen = [pick(random, *steps) for _ in shape]
    whole = tuple(
        n * abs(step) + pick(random, 0, 0, 1) or 1 for n, step in zip(shape, chosen, strict=True)
    )
    strides = tuple(a * b for a, b in zip(dense_strides(whole), chosen, strict=True))
    start = sum((1 - n) * stride for n, stride in zip(shape, strides, strict=True) if stride < 0)
    return View.allocate("array", dtype, (math.prod(whole),)), start, strides


def _draw_copy(random, dtype):
    shape = tuple(pick(random, 1, 2, 2, 3) for _ in range(random.integers(5)))
    shape += (int(random.integers(1, 70 // len(shape or (1,)) ** 2 // dtype.nbytes() + 3)),)
    source, input_start, reads = _strided(random, dtype, shape, (1, 1, 1, 0, 0, -1, 2))
    result, output_start, writes = _strided(random, dtype, shape, (1, 1, 1, 1, 1, -1))
    return Copy(
        input=source,
        output=result,
        element_bytes=dtype.nbytes(),
        walk=Walk.of(shape, [reads, writes]),
        input_start=input_start,
        output_start=output_start,
    )


def _calls(variant, draw, count, dtypes=NARROW_TYPES):
    """The first of some draws to which the variant applies."""
    random = np.random.default_rng(0)
    drawn = (draw(random, pick(random, *dtypes)) for _ in range(10 * count))
    calls = (each if isinstance(each, Call) else Call(each, each) for each in drawn)
    chosen = list(itertools.islice((c for c in calls if variant.cycles(c.kernel)), count))
    assert len(chosen) == count
    return chosen


@calls_of(AddDsp, ByteAddDsp)
def sums(variant):
    operations = Arithmetic.ADD, Arithmetic.SUB, Arithmetic.SQUARED_DIFFERENCE
    return _calls(variant, lambda r, dtype: draw_add(r, dtype, pick(r, *operations)), 100)


@calls_of(MulDsp, ByteMulDsp)
def products(variant):
    return _calls(variant, _draw_mul, 100)


@calls_of(MaxPoolDsp)
def pools(variant):
    return _calls(variant, draw_pool, 80)


@calls_of(PoolPortable)
def small_pools(variant):
    poolings = Pooling.MAX, Pooling.AVERAGE, Pooling.AVERAGE
    return _calls(variant, lambda r, dtype: draw_pool(r, dtype, poolings), 20)


@calls_of(PreluDsp)
def prelus(variant):
    return _calls(variant, _draw_prelu, 60)


@calls_of(RampDsp)
def ramps(variant):
    return _calls(variant, _draw_ramp, 100)


@calls_of(ReduceMaxDsp)
def reductions(variant):
    return _calls(variant, _draw_reduction, 30)


@calls_of(QuantizedSumDsp)
def means(variant):
    return _calls(variant, _draw_sum, 30)


@calls_of(GlobalAverageDsp)
def averages(variant):
    return _calls(variant, _draw_average, 30)


@calls_of(CopyDsp)
def copies(variant):
    yield from _calls(variant, _draw_copy, 80, (DType.INT8, DType.INT16, DType.INT32, DType.INT64))
    # A run, and a gap, that no instruction holds as a constant.
    rows = View.allocate("rows", DType.INT8, (2, 4111))
    yield Call(Copy.whole(rows, View.allocate("output", DType.INT8, rows.shape)), "long run")
    ends = View.allocate("ends", DType.INT8, (2, 17))
    walk = Walk.of(ends.shape, [(4111, 1), (17, 1)])
    yield Call(Copy(input=rows, output=ends, element_bytes=1, walk=walk), "long gap")
