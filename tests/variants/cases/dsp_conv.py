from mcutool.variants.dsp.conv import ConvDsp
from mcutool.variants.dsp.dense import DenseDsp
from tests.variants import convolutions
from tests.variants.cases import calls_of
from tests.variants.convolutions import POINT, calls, layer, same

# The fixed layers have sizes at which an offset fills its instruction, or a constant outgrows one.


@calls_of(ConvDsp)
def windows(_):
    return calls(
        convolutions.convolutions(),
        layer(POINT, same(5, 1), 2, 1365),
        layer(POINT, same(5, 1), 4099, 3),
        layer(same(3, 3), same(3, 3), 64, 4),
    )


@calls_of(DenseDsp)
def dense_layers(_):
    large = layer(POINT, POINT, 4103, 5), layer(POINT, POINT, 1, 4097)
    return calls(convolutions.dense_layers(), *large)
