"""Runs float layers in float64, with none of the product's kernels, for finite differences."""

import math

import numpy as np

from tests.ops.cases import apply_formula
from tests.ops.cases.unary import DEFINITIONS
from tests.ops.cases.window import to_output, windows


def _gelu(layer, x):
    if layer.options.approximate:
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + np.vectorize(math.erf, [float])(x / math.sqrt(2))) / 2


def _log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def _pool(reduce):
    def pool(layer, image):
        taps = layer.options.filter_height, layer.options.filter_width
        return to_output(layer, reduce(windows(layer, image, taps, np.nan), (4, 5)))

    return pool


def _reduction(reduce):
    return lambda _, x, axes: reduce(x, tuple({axis % x.ndim for axis in axes.ravel() if x.ndim}))


def _slice(layer, x, begins, _):
    return x[tuple(slice(b, b + n) for b, n in zip(begins, layer.output.shape, strict=True))]


def _curve(layer, x):
    return np.vectorize(DEFINITIONS[layer.operator], [float])(x)


_FORWARD = {
    **dict.fromkeys(("ELU", "HARD_SWISH", "LOGISTIC", "RELU6", "RELU_N1_TO_1", "TANH"), _curve),
    **dict.fromkeys(("EXPAND_DIMS", "RESHAPE", "SQUEEZE"), lambda _, x, *rest: x),
    "ADD": lambda layer, a, b: to_output(layer, a + b),
    "ADD_N": lambda _, *terms: sum(terms),
    "AVERAGE_POOL_2D": _pool(np.nanmean),
    "CONCATENATION": lambda layer, *parts: np.concatenate(parts, layer.options.axis),
    "GELU": _gelu,
    "LEAKY_RELU": lambda layer, x: np.where(x > 0, x, layer.options.alpha * x),
    "LOG_SOFTMAX": lambda _, x: _log_softmax(x),
    "MAX_POOL_2D": _pool(np.nanmax),
    "MEAN": _reduction(np.mean),
    "MUL": lambda layer, a, b: to_output(layer, a * b),
    "PACK": lambda layer, *parts: np.stack(parts, layer.options.axis),
    "PRELU": lambda _, x, slopes: np.where(x > 0, x, slopes * x),
    "REDUCE_MAX": _reduction(np.max),
    "REDUCE_MIN": _reduction(np.min),
    "RELU": lambda _, x: np.maximum(x, 0),
    "SLICE": _slice,
    "SOFTMAX": lambda layer, x: np.exp(_log_softmax(layer.options.beta * x)),
    "SPLIT": lambda layer, axis, x: np.split(x, len(layer.outputs), axis.item()),
    "SUB": lambda layer, a, b: to_output(layer, a - b),
    "SUM": _reduction(np.sum),
    "UNPACK": lambda layer, x: np.split(x, len(layer.outputs), layer.options.axis),
}


def run_in_float64(graph, given):
    """The outputs. `given` has the values of the inputs, and of any constants that it replaces."""
    values = {
        t: t.data.astype(float) if t.dtype.is_float else t.data
        for t in graph.tensors()
        if t.is_constant
    }
    values |= given
    for layer in graph.layers:
        inputs = [values.get(tensor) for tensor in layer.inputs]
        if layer.operator in _FORWARD:
            made = _FORWARD[layer.operator](layer, *inputs)
            made = made if isinstance(made, list) else [made]
        else:
            made = apply_formula(layer, inputs)
        for tensor, result in zip(layer.outputs, made, strict=True):
            assert np.asarray(result).dtype == np.float64
            values[tensor] = np.reshape(result, tensor.shape)
    return [values[tensor] for tensor in graph.outputs]
