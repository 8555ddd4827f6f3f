from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    Activation,
    AddOptions,
    DivOptions,
    MulOptions,
    RoPEOptions,
    SubOptions,
)
from mcutool.ops.forms import QUANTIZED
from tests.ops.cases import case, formula

COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}
OPTIONS = {"ADD": AddOptions, "SUB": SubOptions, "MUL": MulOptions, "DIV": DivOptions}
BOUNDS = {Activation.RELU: (0, None), Activation.RELU6: (0, 6), Activation.RELU_N1_TO_1: (-1, 1)}


def broadcast_shapes(m, count=2, most_rank=6):
    """Shapes, any of which may lack leading axes or have size 1 where the others do not."""
    full = m.shape(0, most_rank, 3)

    def reduced():
        return tuple(m.choice(1, size) for size in full[m.integer(0, len(full)) :])

    return [m.choice(full, reduced()) for _ in range(count)]


def _options(m, operator):
    return OPTIONS[operator](activation=m.activation()) if operator in OPTIONS else None


def _away_from_zero(m, shape, dtype):
    """An operand whose values all have one sign, and a magnitude of a tenth or more."""
    quantization = m.quantization(dtype)
    if dtype not in QUANTIZED:
        low, high = (0.1, 4) if dtype.is_float else (1, 12)
        return m.operand(shape, dtype, None, *m.choice((low, high), (-high, -low)))
    (low, high), (zero,) = dtype.limits, quantization.zero_points
    gap = (high - low) // 16
    sides = [side for side in ((low, zero - gap), (zero + gap, high)) if side[0] < side[1]]
    return m.operand(shape, dtype, quantization, *m.choice(*sides))


@case("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU")
def arithmetic(m, operator, form):
    left, right = broadcast_shapes(m)
    if operator == "PRELU":
        # The references broadcast only the slopes, and for floats only up to rank 4.
        left, right = broadcast_shapes(m, most_rank=4 if form.output.is_float else 6)
        left = np.broadcast_shapes(left, right)
    inputs = [m.source(left, form.inputs[0]), m.operand(right, form.inputs[1])]
    reach = 8 if operator in ("ADD", "SUB", "PRELU") else 32
    quantization = m.quantization(form.output, reach)
    return m.layer(operator, inputs, _options(m, operator), quantization=quantization)


@case("DIV", "FLOOR_DIV", "FLOOR_MOD")
def division(m, operator, form):
    (left, right), dtype = broadcast_shapes(m), form.output
    # The references shift by more than 31 bits where a quantised quotient rounds to zero.
    avoids_zero = operator == "DIV" and dtype in QUANTIZED
    dividend = _away_from_zero(m, left, dtype) if avoids_zero else m.source(left, dtype)
    inputs = [dividend, _away_from_zero(m, right, dtype)]
    quantization = m.quantization(dtype, 2 if avoids_zero else 8)
    return m.layer(operator, inputs, _options(m, operator), quantization=quantization)


@case("POW")
def power(m, operator, form):
    (left, right), dtype = broadcast_shapes(m, most_rank=4), form.output
    bases, exponents = ((0.1, 4), (-3, 3)) if dtype.is_float else ((-9, 9), (0, 9))
    inputs = [m.source(left, dtype, None, *bases), m.operand(right, dtype, None, *exponents)]
    return m.layer(operator, inputs)


@case("MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR")
def on_one_scale(m, operator, form):
    left, right = broadcast_shapes(m)
    source = m.source(left, form.output)
    return m.layer(operator, [source, m.operand(right, form.output, source.quantization)])


@case(*COMPARISONS)
def comparison(m, operator, form):
    """Values are few and scales are related, so that many pairs are equal."""
    dtype, inputs = form.inputs[0], []
    scale = m.choice(1 / 64, m.random.uniform(0.001, 0.4))
    for add, shape in zip((m.source, m.operand), broadcast_shapes(m), strict=True):
        quantization = None
        if dtype in QUANTIZED:
            quantization = Quantization.of(scale * m.choice(1, 1, 2, 0.7), m.choice(3, 3, 4))
        inputs.append(add(shape, dtype, quantization, 0, 6))
    for tensor in inputs:
        if dtype.is_float and tensor in m.samples:
            m.samples[tensor] = np.round(m.samples[tensor])
    return m.layer(operator, inputs, dtype=DType.BOOL)


@case("SELECT", "SELECT_V2")
def select(m, operator, form):
    if operator == "SELECT_V2":
        tests, trues, falses = broadcast_shapes(m, 3)
    else:
        trues = falses = m.shape(0, 6, 3)
        tests = m.choice(trues, trues[:1], ())
    quantization = m.quantization(form.output)
    choices = [m.operand(shape, form.output, quantization) for shape in (trues, falses)]
    inputs = [m.source(tests, DType.BOOL), *choices]
    return m.layer(operator, inputs, dtype=form.output, quantization=quantization)


@case("ADD_N")
def add_n(m, operator, form):
    shape, quantization = m.shape(0, 6, 3), m.quantization(form.output)
    if form.output is DType.INT8:
        # TFLite Micro is wrong under any other zero point.
        quantization = replace(quantization, zero_points=(0,))
    inputs = [m.source(shape, form.output, quantization)]
    inputs += [m.operand(shape, form.output, quantization) for _ in range(m.integer(1, 4))]
    return m.layer(operator, inputs, quantization=m.quantization(form.output, 12))


@case("ROPE")
def rope(m, operator, form):
    shape = (*m.shape(3, 3, 3), 2 * m.integer(1, 4))
    table = (1, 1, m.choice(1, shape[2]), shape[3])
    inputs = [m.source(shape, form.output), *(m.operand(table, form.output) for _ in range(2))]
    return m.layer(operator, inputs, RoPEOptions(), quantization=m.quantization(form.output, 32))


def _rotate(values, sines, cosines):
    (x0, x1), (sin0, sin1), (cos0, cos1) = (np.split(v, 2, -1) for v in (values, sines, cosines))
    return np.concatenate([x0 * cos0 - x1 * sin0, x0 * sin1 + x1 * cos1], -1)


def _divide(a, b):
    return a / b if a.dtype.kind == "f" else np.abs(a) // np.abs(b) * np.sign(a) * np.sign(b)


DEFINITIONS = COMPARISONS | {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": _divide,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) ** 2,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "PRELU": lambda values, slopes: np.maximum(values, 0) + slopes * np.minimum(values, 0),
    "SELECT_V2": np.where,
    "ADD_N": lambda *terms: sum(terms),
    "ROPE": _rotate,
}


def _meaning(tensor, values):
    """For a quantised tensor, what DEQUANTIZE would give."""
    if tensor.quantization is None:
        return values.astype(np.float64) if tensor.dtype.is_float else values
    scaling = tensor.quantization
    channels = [-1 if axis == scaling.axis else 1 for axis in range(tensor.rank)]
    steps = values - np.reshape(scaling.zero_points, channels)
    return (steps * np.reshape(scaling.scales, channels)).astype(np.float32).astype(np.float64)


@formula(*DEFINITIONS)
def by_definition(layer, *inputs):
    result = DEFINITIONS[layer.operator](*map(_meaning, layer.inputs, inputs))
    if bounds := BOUNDS.get(getattr(layer.options, "activation", None)):
        result = np.clip(result, *bounds)
    if scaling := layer.output.quantization:
        steps = np.round(result / scaling.scales[0]) + scaling.zero_points[0]
        result = np.clip(steps, *layer.output.dtype.limits)
    return np.asarray(result).astype(layer.output.dtype.numpy)
