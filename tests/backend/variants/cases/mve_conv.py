from dataclasses import replace

import numpy as np

from mcutool.backend.variants.mve.conv import ConvMve, PointwiseMve
from mcutool.backend.variants.mve.depthwise import DepthwiseMve
from mcutool.ir.program import View
from tests.backend.variants import convolutions
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import POINT, calls, layer, same

# The fixed layers have sizes at which an offset fills its instruction, or a loop changes its form.


@calls_of(ConvMve)
def windows(_):
    return calls(
        convolutions.convolutions(),
        layer(same(2, 2), same(5, 2), 1, 4099),
        layer(POINT, same(3, 2), 4099, 3),
        layer(same(4, 3), same(5, 3), 42, 6),
        layer(same(4, 3), same(5, 3), 43, 6),
        layer(same(12, 10, 2), same(10, 4, 2), 1, 8),
        layer(same(26, 24), POINT, 2, 15),
    )


@calls_of(PointwiseMve)
def points(_):
    sizes = (128, 127), (129, 128), (144, 13), (145, 8), (4103, 5), (1, 4097)
    fixed = (layer(POINT, x, *size) for size in sizes for x in (POINT, same(3, 1)))
    return calls(convolutions.dense_layers(), *fixed)


@calls_of(DepthwiseMve)
def stretches(_):
    yield from calls(
        convolutions.narrow_depthwise_convolutions(),
        *(
            layer(same(3, 3), same(11, taps, stride), depth, depth, groups=depth)
            for depth in (1, 3, 8, 16, 17, 48)
            for taps, stride in ((3, 1), (5, 2))
        ),
        layer(POINT, same(3, 2), 4099, 4099, groups=4099),
    )
    # With inputs of -128, these are the largest sum of two products in int16, and one too large.
    kernel = layer(POINT, same(4, 2), 2, 2, groups=2).kernel()
    scale = replace(
        kernel.requantization,
        multipliers=np.array([2**30], np.int32),
        shifts=np.array([-9], np.int8),
        per_channel=False,
        zero_point=0,
        range=replace(kernel.requantization.range, low=-128, high=127),
    )
    for second in (-127, -128):
        weights = View.constant("weights", np.resize(np.int8([-128, second]), (2, 1, 2, 1)))
        output = View.allocate("output", kernel.output.dtype, kernel.output.shape)
        changes = {"weights": weights, "output": output, "requantization": scale}
        yield Call(replace(kernel, input_zero_point=0, bias=None, **changes), second)
