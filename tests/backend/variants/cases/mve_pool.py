from dataclasses import replace

import numpy as np

from mcutool.backend.variants.mve.pool import PoolMve
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Padding
from mcutool.ir.program import View
from mcutool.ops.pool import Pool, Pooling
from mcutool.ops.quantization import Range
from mcutool.ops.window import Axis, Window
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import same

_WHOLE = Range.whole(DType.INT8)


def pool(pooling, window, limits=_WHOLE):
    depth = window.input_channels
    return Pool(
        input=View.allocate("input", DType.INT8, (window.input_rows_held, window.x.input, depth)),
        output=View.allocate(
            "output", DType.INT8, (window.output_rows_held, window.x.output, depth)
        ),
        window=window,
        pooling=pooling,
        range=limits,
    )


@calls_of(PoolMve)
def pools(_):
    random = np.random.default_rng(0)

    def axis():
        size, taps, stride = random.integers(1, (8, 6, 4)).tolist()
        is_valid = taps <= size and random.integers(2)
        return Axis.of(size, taps, stride, 1, Padding.VALID if is_valid else Padding.SAME)

    for index in range(60):
        depth = int(random.choice([1, 3, 8, 9, 16, 17, 35]))
        window, rows = Window.whole(int(random.integers(1, 3)), axis(), axis(), (depth,) * 2), None
        if random.integers(2):
            row = int(random.integers(window.output_rows_held))
            rows = range(row, row + 1)
            window = replace(window, input_rows_held=window.y.taps, output_rows_held=2)
        limits = _WHOLE if index % 3 else Range(low=-20, high=int(random.integers(128)))
        yield Call(pool([Pooling.MAX, Pooling.AVERAGE][index % 2], window, limits), index, rows)

    # Windows of many sizes, up to the largest whose sums fit.
    yield Call(pool(Pooling.AVERAGE, Window.whole(1, same(16, 16), same(16, 16), (3, 3))), "large")
