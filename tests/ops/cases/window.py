from tests.ops.cases import case
from tests.support import layers


@case("CONV_2D")
def conv(m, operator, form):
    return layers.conv(m, layers.image(m, form.inputs[0]))


@case("DEPTHWISE_CONV_2D")
def depthwise(m, operator, form):
    return layers.depthwise(m, layers.image(m, form.inputs[0]))


@case("FULLY_CONNECTED")
def dense(m, operator, form):
    return layers.dense(m, m.source((*m.shape(1, 3, 3), m.integer(1, 20)), form.inputs[0]))


@case("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool(m, operator, form):
    return layers.pool(m, layers.image(m, form.inputs[0]), operator)
