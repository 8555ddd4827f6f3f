"""The portable variants and their Thumb-1 counterparts take the same calls."""

from dataclasses import replace

import numpy as np

from mcutool.backend.variants.portable.add import AddPortable
from mcutool.backend.variants.portable.conv import ConvPortable, DensePortable, DepthwisePortable
from mcutool.backend.variants.thumb1.add import AddThumb1
from mcutool.backend.variants.thumb1.conv import ConvThumb1, DenseThumb1, DepthwiseThumb1
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Term
from mcutool.ops.quantization import Range, Requantization, Scale
from tests.backend.variants import convolutions
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import POINT, calls, layer, same

_DRAWN = 70


def _full_lanes(first, second):
    """Two weights whose products fill half a word. A step of the sum is a step of the output."""
    to = Requantization(
        multipliers=np.array([2**31 - 1], np.int32),
        shifts=np.zeros(1, np.int8),
        per_channel=False,
        zero_point=0,
        range=Range.whole(DType.INT8),
    )
    for end in DType.INT8.limits:
        changed = replace(
            layer(POINT, same(4, 1), 2, 1).kernel(),
            weights=View.constant("weights", np.array([[[[first, second]]]], np.int8)),
            bias=None,
            input_zero_point=end,
            requantization=to,
        )
        yield Call(changed, (first, second, end))


@calls_of(ConvPortable, ConvThumb1)
def windows(_):
    # Rows long enough for jobs to slide, and more than one group of channels.
    sliding = layer(same(3, 3), same(23, 3), 3, 17), layer(POINT, same(41, 2, 3, 2), 5, 8)
    yield from calls(convolutions.convolutions(), *sliding, count=_DRAWN)
    for weights in (-128, -128), (-128, -127), (127, 127):
        yield from _full_lanes(*weights)


@calls_of(DepthwisePortable, DepthwiseThumb1)
def depthwise_windows(_):
    wide = layer(same(3, 3), same(14, 3), 35, 35, 35), layer(same(4, 2), same(5, 3), 11, 33, 11)
    return calls(convolutions.depthwise_convolutions(), *wide, count=_DRAWN)


@calls_of(DensePortable, DenseThumb1)
def dense_layers(_):
    large = layer(POINT, POINT, 4103, 5), layer(POINT, POINT, 1, 300)
    return calls(convolutions.dense_layers(), *large, count=_DRAWN)


def _scale(random, shifts):
    """Multipliers with few bits make both roundings meet halves."""
    multiplier = random.choice(
        [2**30, 2**30 + 2**10, 3 << 29, 2**31 - 1, random.integers(2**30, 2**31)]
    )
    return Scale(multiplier=int(multiplier), shift=-int(random.choice(shifts)))


def _zero_point(random):
    return int(random.choice([-128, 127, *random.integers(-100, 100, 3)]))


@calls_of(AddPortable, AddThumb1)
def sums(_):
    random = np.random.default_rng(0)
    for number in range(60):
        # Typical shifts; some that leave each rounding of a term in sight; and the extremes.
        term_shifts, output_shifts = [
            ([0, 0, 1, 3], [18, 19, 20]),
            ([18, 19, 20, 21], [0, 0, 1]),
            ([0, 12, 31], [0, 7, 31]),
        ][number % 3]
        left, right, output = (View.allocate(name, DType.INT8, (1 + 5 * number,)) for name in "abc")
        left_term, right_term = (
            Term(
                zero_point=_zero_point(random), headroom_bits=20, scale=_scale(random, term_shifts)
            )
            for _ in range(2)
        )
        zero_point = _zero_point(random)
        low, high = [(-128, 127), (zero_point, 127), (-90, 70)][random.integers(3)]
        kernel = Add.over(
            left,
            right,
            (output, left, right)[random.integers(3)],
            operation=(Arithmetic.ADD, Arithmetic.SUB)[random.integers(2)],
            left_term=left_term,
            right_term=right_term,
            output_scale=_scale(random, output_shifts),
            output_zero_point=zero_point,
            range=Range(low=low, high=high),
        )
        yield Call(kernel, number)
