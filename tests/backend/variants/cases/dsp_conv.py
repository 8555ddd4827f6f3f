from dataclasses import replace

import numpy as np

from mcutool.backend.variants.dsp.conv import ConvAddDsp, ConvDsp, LeanConvDsp
from mcutool.backend.variants.dsp.dense import DenseDsp
from mcutool.backend.variants.dsp.pointwise import PointwiseDsp
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from tests.backend.variants import convolutions
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import POINT, calls, layer, same
from tests.backend.variants.residuals import with_addition

# The fixed layers have sizes at which an offset fills its instruction, or a constant outgrows one.


@calls_of(ConvDsp)
def windows(_):
    return calls(
        convolutions.convolutions(),
        layer(POINT, same(5, 1), 2, 1365),
        layer(POINT, same(5, 1), 4099, 3),
        layer(same(3, 3), same(3, 3), 64, 4),
        layer(same(2, 2), same(5, 2), 1, 1366),
        layer(POINT, same(3, 2), 1, 4097),
        layer(POINT, same(3, 2, dilation=2), 2050, 2),
        count=60,
    )


@calls_of(LeanConvDsp)
def few_windows(_):
    return calls(convolutions.convolutions(), count=8)


@calls_of(ConvAddDsp)
def residuals(variant):
    random = np.random.default_rng(0)
    grouped = layer(same(3, 3), same(5, 3), 6, 9, groups=3)
    for call in calls(convolutions.convolutions(), grouped, count=40):
        kernel = with_addition(call.kernel, random)
        if call.rows:
            held = int(random.integers(1, 6))
            addend = View.allocate("addend", DType.INT8, (held, *kernel.addend.shape[1:]))
            kernel = replace(kernel, addend=addend, addend_rows_held=held)
        elif random.integers(2):
            kernel = replace(kernel, output=kernel.in_place()[0])
        if variant.cycles(kernel):
            yield Call(kernel, call.label, call.rows)


@calls_of(DenseDsp)
def dense_layers(_):
    large = layer(POINT, POINT, 4103, 5), layer(POINT, POINT, 1, 4097)
    # In groups of eight, with each number of channels in the last.
    sizes = (8, 517), (88, 54), (128, 39), (640, 8), (72, 64)
    wide = (replace(layer(POINT, POINT, *size), seed=seed) for seed, size in enumerate(sizes))
    return calls(convolutions.dense_layers(), *large, *wide)


@calls_of(PointwiseDsp)
def points(variant):
    # Their last tiles have one pixel.
    lone = (
        replace(layer(same(3, 1), same(3, 1), depth, depth), relu=True, nibbles=nibbles)
        for depth in (4, 16, 20, 64)
        for nibbles in (False, True)
    )
    for call in calls(convolutions.pointwise_layers(), *lone):
        if variant.cycles(kernel := call.kernel):
            if in_place := variant.of(kernel).in_place():
                kernel = replace(kernel, output=in_place[0])
            yield replace(call, kernel=kernel)
