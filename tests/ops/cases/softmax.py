from tests.ops.cases import case
from tests.support import layers


@case("SOFTMAX")
def softmax(m, operator, form):
    dtype, shape = form.inputs[0], (*m.shape(0, 3, 3), m.choice(1, 2, 10, 70))
    source = m.source(shape, dtype, m.quantization(dtype, m.choice(0.05, 1, 4, 30, 500)))
    return layers.softmax(m, source, beta=m.choice(1.0, 1.0, 0.3, 2.5))
