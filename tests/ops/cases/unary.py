import math

import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import GeluOptions, LeakyReluOptions
from mcutool.ops.forms import QUANTIZED, Reference, choices
from tests.ops.cases import case, formula

DEFINITIONS = {
    "ABS": abs,
    "CEIL": math.ceil,
    "COS": math.cos,
    "ELU": lambda x: x if x > 0 else math.exp(x) - 1,
    "EXP": math.exp,
    "FLOOR": math.floor,
    "HARD_SWISH": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "LOG": lambda x: math.log(x) if x > 0 else -math.inf,
    "LOGISTIC": lambda x: (1 + math.tanh(x / 2)) / 2,
    "NEG": lambda x: -x,
    "QUANTIZE": lambda x: x,
    "RELU6": lambda x: min(max(x, 0), 6),
    "RELU_N1_TO_1": lambda x: min(max(x, -1), 1),
    "ROUND": round,
    "RSQRT": lambda x: x**-0.5 if x else math.inf,
    "SIN": math.sin,
    "SQRT": math.sqrt,
    "SQUARE": lambda x: x * x,
    "TANH": math.tanh,
}
SIGMOID_OUTPUTS = {
    "LOGISTIC": {DType.INT8: (2**-8, -128), DType.UINT8: (2**-8, 0), DType.INT16: (2**-15, 0)},
    "TANH": {DType.INT8: (2**-7, 0), DType.UINT8: (2**-7, 128), DType.INT16: (2**-15, 0)},
}


def _shape(m):
    """Often long enough to meet most entries of a table."""
    return m.choice(m.shape(0, 6, 3), (1, 300))


def _options(m, operator):
    if operator == "LEAKY_RELU":
        return LeakyReluOptions(alpha=m.choice(0.0, 0.01, 0.2, 0.5, 1.5, -0.3))
    return GeluOptions(approximate=m.flip()) if operator == "GELU" else None


@case(*DEFINITIONS.keys() - {"QUANTIZE"}, "GELU", "LEAKY_RELU", "LOGICAL_NOT", "RELU")
def unary(m, operator, form):
    dtype = form.output
    taken, given = m.quantization(dtype, m.choice(0.3, 4, 12)), m.quantization(dtype)
    if operator in SIGMOID_OUTPUTS and taken:
        given = Quantization.of(*SIGMOID_OUTPUTS[operator][dtype])
        if dtype is DType.INT16 and m.flip():
            taken = Quantization.of(2 ** m.integer(-13, -10) * m.choice(1, 1.0005))
    elif not m.integer(0, 4) or (operator == "RELU6" and form.reference is Reference.TFLM):
        given = taken
    low = None
    if operator in ("SQRT", "RSQRT") or (operator == "LOG" and dtype is not DType.UINT8):
        low = taken.zero_points[0] + (operator == "LOG") if taken else 0
    source = m.source(_shape(m), dtype, taken, low)
    return m.layer(operator, [source], _options(m, operator), quantization=given)


@formula(*DEFINITIONS)
def by_definition(layer, values):
    function, result = DEFINITIONS[layer.kind], layer.output
    taken, given = layer.input(0).quantization, result.quantization
    if given is None:
        return np.vectorize(function, [result.dtype.numpy])(values)
    reals = (values.astype(np.float64) - taken.zero_points[0]) * taken.scales[0]
    steps = (
        np.vectorize(function, [float])(reals.astype(np.float32).astype(float)) / given.scales[0]
    )
    nearest = np.trunc(steps + np.copysign(0.5, steps)) + given.zero_points[0]
    return np.clip(nearest, *result.dtype.limits).astype(result.dtype.numpy)


def _any_quantization(m, dtype):
    if dtype is DType.INT32:
        return Quantization.of(m.random.uniform(1e-7, 1e-6), m.choice(0, 1000))
    return m.quantization(dtype)


@case("QUANTIZE")
def quantize(m, operator, form):
    taken, given = m.choice(*choices(form.inputs[0])), m.choice(*choices(form.output))
    reach = (-(10**7), 10**7) if taken is DType.INT32 else ()
    source = m.source(_shape(m), taken, _any_quantization(m, taken), *reach)
    return m.layer(operator, [source], dtype=given, quantization=_any_quantization(m, given))


def _half_constant(m):
    """Any finite float16, subnormals included."""
    bits = m.random.integers(0, 0x7C00, _shape(m)) >> m.choice(0, 5) | m.choice(0, 0x8000)
    return m.constant(np.asarray(bits, np.uint16).view(np.float16), DType.FLOAT16)


@case("DEQUANTIZE")
def dequantize(m, operator, form):
    dtype, shape = m.choice(*choices(form.inputs[0])), m.shape(1, 4)
    if dtype is DType.FLOAT16:
        source = _half_constant(m)
    elif dtype in QUANTIZED:
        source = m.operand(_shape(m), dtype)
    else:
        axis = m.integer(0, len(shape) - 1)
        channels = m.choice(1, shape[axis], shape[axis])
        scales, zeros = m.random.uniform(0.1, 2, channels), m.random.integers(-3, 4, channels)
        source = m.constant(m.values(shape, dtype), dtype, Quantization.of(scales, zeros, axis))
    return m.layer(operator, [source], dtype=DType.FLOAT32)


@formula("DEQUANTIZE")
def dequantized(layer, values):
    quantization = layer.input(0).quantization
    last = np.moveaxis(values, quantization.axis, -1)
    reals = (last - np.array(quantization.zero_points)) * np.array(quantization.scales)
    return np.moveaxis(reals, -1, quantization.axis).astype(np.float32)


@case("CAST")
def cast(m, operator, form):
    taken, given = m.choice(*choices(form.inputs[0])), m.choice(*choices(form.output))
    if taken is DType.FLOAT16:
        return m.layer(operator, [_half_constant(m)], dtype=given)
    if taken is DType.UINT32:  # It cannot be an input or an output.
        source = m.source(_shape(m), DType.INT32, None, *DType.INT32.limits)
        return m.layer(operator, [m.layer(operator, [source], dtype=taken)], dtype=given)
    reach = ()
    if taken.is_float:
        reach = (0 if given in (DType.UINT8, DType.UINT32) else -120), 120
    elif taken.nbytes() > 2:
        reach = m.choice((-2, 2), taken.limits)
    result = m.layer(operator, [m.source(_shape(m), taken, None, *reach)], dtype=given)
    return m.layer(operator, [result], dtype=DType.INT32) if given is DType.UINT32 else result
