from mcutool.backend.variants.dsp.depthwise import DepthwiseDsp
from mcutool.backend.variants.dsp.depthwise_3x3 import Depthwise3x3Dsp
from mcutool.backend.variants.dsp.depthwise_column import DepthwiseColumnDsp
from tests.backend.variants import convolutions
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import POINT, calls, layer, same

# The fixed layers have sizes at which an offset fills its instruction, or a constant outgrows one.


@calls_of(DepthwiseDsp)
def rows(_):
    return calls(
        convolutions.depthwise_convolutions(),
        layer(POINT, same(7, 3), 585, 585, groups=585),
        layer(POINT, same(5, 3, stride=2), 1024, 1024, groups=1024),
        layer(POINT, same(3, 2), 2, 4100, groups=2),
        layer(POINT, same(70, 3, dilation=32), 2, 2, groups=2),
    )


@calls_of(Depthwise3x3Dsp)
def three_by_three(_):
    return calls(
        convolutions.depthwise_3x3_convolutions(),
        layer(same(3, 3), same(8, 3), 255, 255, groups=255),
        layer(same(3, 3), same(8, 3), 256, 256, groups=256),
        layer(same(3, 3), same(89, 3, stride=2), 23, 23, groups=23),
        layer(same(1, 3), same(2, 3), 1365, 4095, groups=1365),
        # Several rows at once.
        *(layer(same(16, 3, step), same(5, 3, step), 3, 3, groups=3) for step in (1, 2)),
        count=150,
    )


@calls_of(DepthwiseColumnDsp)
def narrow_rows(_):
    large = layer(same(2, 2), POINT, 4099, 4099, groups=4099)
    sliding = (layer(same(7, taps), POINT, 5, 5, groups=5) for taps in (*range(1, 14), 23, 1030))
    return calls(convolutions.narrow_depthwise_convolutions(), large, *sliding)
