import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import SoftmaxOptions
from tests.ops.cases import case, formula
from tests.ops.cases.reduce import quantized, real


def logits(m, dtype):
    shape = (*m.shape(0, 3, 3), m.choice(1, 2, 10, 70))
    return m.source(shape, dtype, m.quantization(dtype, m.choice(0.05, 1, 4, 30, 500)))


@case("SOFTMAX")
def softmax(m, operator, form):
    usual = {
        (DType.INT8, DType.INT8): Quantization.of(1 / 256, -128),
        (DType.UINT8, DType.UINT8): Quantization.of(1 / 256),
        (DType.INT8, DType.INT16): Quantization.of(1 / m.choice(65536, 65535), -32768),
        (DType.INT16, DType.INT16): Quantization.of(1 / m.choice(32768, 32767)),
    }.get((form.inputs[0], form.output))
    source, options = logits(m, form.inputs[0]), SoftmaxOptions(beta=m.choice(1.0, 1.0, 0.3, 2.5))
    return m.layer(operator, [source], options, dtype=form.output, quantization=usual)


@case("LOG_SOFTMAX")
def log_softmax(m, operator, form):
    dtype = form.output
    is_byte = dtype.nbytes() == 1
    usual = Quantization.of(1 / 16, dtype.limits[1]) if is_byte else m.quantization(dtype, 40)
    return m.layer(operator, [logits(m, dtype)], quantization=usual)


@formula("SOFTMAX", "LOG_SOFTMAX")
def softmax_formula(layer, values):
    x = real(layer.input(0), values) * layer.options_as(SoftmaxOptions).beta
    logs = x - np.logaddexp.reduce(x, axis=-1, keepdims=True)
    return quantized(layer.output, np.exp(logs) if layer.operator == "SOFTMAX" else logs)
