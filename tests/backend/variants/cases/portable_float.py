"""Float arithmetic and pools, with values of every class."""

import math

import numpy as np

from mcutool.backend.variants.portable.combine import CombineFloatPortable
from mcutool.backend.variants.portable.pool import PoolFloatPortable
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.binary.plain import Arithmetic, CombineFloat
from mcutool.ops.pool import PoolFloat, Pooling
from mcutool.ops.quantization import FloatRange
from mcutool.ops.walk import broadcast_shape
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.cases.dsp_elementwise import draw_pool, pick

LARGEST = float(np.finfo(np.float32).max)
RANGES = (-math.inf, math.inf), (-LARGEST, LARGEST), (0.0, LARGEST), (0.0, 1.5), (-1.0, 1.0)
_UNUSUAL = np.array([0x7F800000, 0xFF800000, 0x7FC00000, 0xFFC00000], np.uint32).view(np.float32)
"""Each infinity, and a NaN of each sign."""


def unusual_values(random, view):
    values = random.normal(size=view.size).astype(np.float32)
    values[random.integers(view.size, size=3)] = random.choice(_UNUSUAL, 3)
    return {view.buffer: values}


def _range(index):
    low, high = RANGES[index % len(RANGES)]
    return FloatRange(low=low, high=high)


@calls_of(CombineFloatPortable)
def arithmetic(variant):
    random = np.random.default_rng(0)
    for index in range(30):
        whole = (*random.integers(2, 4, 3).tolist(), int(random.integers(1, 12)))
        shapes = [tuple(pick(random, n, n, 1) for n in whole) for _ in range(2)]
        left, right = (View.allocate("input", DType.FLOAT32, shape) for shape in shapes)
        output = View.allocate("output", DType.FLOAT32, broadcast_shape(*shapes))
        if left.size == output.size and index % 2:
            output = left
        operation = pick(random, *Arithmetic)
        kernel = CombineFloat.over(left, right, output, operation=operation, range=_range(index))
        if variant.cycles(kernel):
            yield Call(kernel, kernel, values=unusual_values(random, left))


@calls_of(PoolFloatPortable)
def pools(variant):
    random = np.random.default_rng(0)
    for index in range(36):
        like = draw_pool(random, DType.INT8, (Pooling.MAX, Pooling.MAX, Pooling.AVERAGE))
        views = like.kernel.input, like.kernel.output
        source, result = (View.allocate("array", DType.FLOAT32, view.shape) for view in views)
        kernel = PoolFloat(
            input=source,
            output=result,
            window=like.kernel.window,
            pooling=like.kernel.pooling,
            range=_range(1 + index % 4),
        )
        if variant.cycles(kernel):
            yield Call(kernel, kernel, like.rows, unusual_values(random, source))
