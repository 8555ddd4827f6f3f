from dataclasses import replace

import numpy as np

from mcutool.backend.variants.dsp.conv import ConvAddDsp, ConvDsp, LeanConvDsp
from mcutool.backend.variants.dsp.dense import DenseDsp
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
    return calls(convolutions.dense_layers(), *large)
