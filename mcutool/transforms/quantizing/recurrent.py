"""The integer forms of layers that keep state: the basic LSTM, and SVDF."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Layer, Quantization, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.ops.recurrent.lstm_inputs import LstmInputs
from mcutool.transforms.quantizing.types import IntegerType, computed_floats
from mcutool.transforms.quantizing.weights import integer_bias

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
RECURRENT = (LSTM, "SVDF")


def integer_cell(layer: Layer, types: Mapping[Tensor, IntegerType]) -> Layer | None:
    """None if TFLite has no such form. `types` has the state's too."""
    changing = computed_floats(layer)
    if not all(t in types for t in (*changing, layer.output)):
        return None
    if not all(t.is_variable for t in changing[1:]):
        return None
    new = {t: types[t].tensor(t) for t in (*changing, layer.output)}
    layer = replace(layer, outputs=(new[layer.output],))
    return _lstm(layer, new) if layer.operator == LSTM else _svdf(layer, new)


def _lstm(layer: Layer, new: dict[Tensor, Tensor]) -> Layer | None:
    inputs = LstmInputs.of(layer)
    if not inputs.is_basic or inputs.source not in new:
        return None
    new[inputs.hidden] = replace(new[inputs.hidden], quantization=layer.output.quantization)
    for gate in inputs.gates:
        new |= {each: _symmetric(each, DType.INT8) for each in (gate.from_input, gate.from_hidden)}
    operands = list(layer.reading(new).inputs)
    for gate in inputs.gates:
        bias = gate.bias and integer_bias(gate.bias, new[inputs.source], new[gate.from_input])
        if bias is None:
            return None
        operands[12 + gate.number] = bias
    # LiteRT wants five, and without layer normalisation reads only the last: the hidden state's.
    inner = (replace(layer.output, name=f"{layer.name}/{n}", shape=(0,)) for n in range(5))
    return replace(layer, inputs=tuple(operands), intermediates=tuple(inner))


def _svdf(layer: Layer, new: dict[Tensor, Tensor]) -> Layer | None:
    features, times, state = (layer.input(n) for n in (1, 2, 4))
    if layer.options_as(ActivatedOptions).activation is not Activation.RELU:
        return None
    new |= {features: _symmetric(features, DType.INT8), times: _symmetric(times, DType.INT16)}
    if bias := layer.optional_input(3):
        # The sums are int32, although the state is int16.
        narrow = replace(new[state], dtype=DType.INT8)
        if (rounded := integer_bias(bias, narrow, new[times])) is None:
            return None
        new[bias] = rounded
    return layer.reading(new)


def _symmetric(weights: Tensor, dtype: DType) -> Tensor:
    """int16 weights leave room for their products with int16 state to be summed in 32 bits."""
    values = weights.values()
    steps = 127 if dtype is DType.INT8 else min(512, 2**15 // values.shape[-1])
    scale = np.float32(np.abs(values).max() / steps or 1)
    like = Tensor(weights.name, dtype, (), Quantization.of(scale))
    return like.with_values(np.rint(values / scale))
