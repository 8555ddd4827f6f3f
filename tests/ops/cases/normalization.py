import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import Activation, InstanceNormOptions, L2NormOptions, RmsNormOptions
from tests.ops.cases import case, formula
from tests.ops.cases.reduce import quantized, real

BOUNDS = {
    Activation.NONE: (-np.inf, np.inf),
    Activation.RELU: (0, np.inf),
    Activation.RELU6: (0, 6),
    Activation.RELU_N1_TO_1: (-1, 1),
}


@case("L2_NORMALIZATION")
def l2_normalization(m, operator, form):
    dtype, shape = form.output, (*m.shape(0, 3, 3), m.choice(1, 2, 10, 70))
    source = m.source(shape, dtype)
    if not dtype.is_float and m.flip():
        # Short vectors, and some of no length, take other shifts.
        zero = source.quantization.zero_points[0]
        m.samples[source] = (zero + m.samples[source].astype(int) % 2).astype(dtype.numpy)
    unit = {
        DType.INT8: Quantization.of(1 / 128),
        DType.UINT8: Quantization.of(1 / 128, 128),
        DType.INT16: Quantization.of(1 / 32768),
    }
    return m.layer(operator, [source], L2NormOptions(), quantization=unit.get(dtype))


def parameter(m, dtype, channels):
    shape = (m.choice(1, channels, channels),)
    if dtype.is_float:
        return m.operand(shape, dtype)
    stored = m.choice(dtype, dtype, DType.FLOAT32)
    each = [m.quantization(dtype, 2) for _ in range(m.choice(1, *shape))]
    scales = Quantization.of([q.scales[0] for q in each], [q.zero_points[0] for q in each])
    return m.constant(m.values(shape, stored), stored, None if stored.is_float else scales)


@case("RMS_NORM")
def rms_norm(m, operator, form):
    dtype, shape = form.output, (*m.shape(0, 4, 3), m.choice(1, 2, 10, 70))
    inputs = [m.source(shape, dtype), parameter(m, dtype, shape[-1])]
    options = RmsNormOptions(epsilon=m.choice(1e-6, 0.5))
    return m.layer(operator, inputs, options, quantization=m.quantization(dtype))


@case("INSTANCE_NORM")
def instance_norm(m, operator, form):
    dtype, shape = form.output, m.shape(3, 4, 5)
    channels = shape[1 if len(shape) == 3 else 3]
    inputs = [m.source(shape, dtype), parameter(m, dtype, channels), parameter(m, dtype, channels)]
    options = InstanceNormOptions(epsilon=m.choice(1e-5, 0.5), activation=m.activation())
    return m.layer(operator, inputs, options, quantization=m.quantization(dtype))


@formula("L2_NORMALIZATION")
def l2_formula(layer, values):
    x = real(layer.input(0), values)
    y = x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-6)
    return quantized(layer.output, np.clip(y, *BOUNDS[layer.options.activation]))


@formula("RMS_NORM")
def rms_formula(layer, *inputs):
    x, gamma = map(real, layer.inputs, inputs)
    spread = np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + layer.options.epsilon)
    return quantized(layer.output, gamma * x / spread)


@formula("INSTANCE_NORM")
def instance_formula(layer, *inputs):
    x, gamma, beta = map(real, layer.inputs, inputs)
    axes, gamma, beta = ((1, 2), gamma, beta) if x.ndim == 4 else (2, gamma[:, None], beta[:, None])
    spread = np.sqrt(x.var(axes, keepdims=True) + layer.options.epsilon)
    y = gamma * (x - x.mean(axes, keepdims=True)) / spread + beta
    return quantized(layer.output, np.clip(y, *BOUNDS[layer.options.activation]))
