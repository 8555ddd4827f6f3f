"""Adds recurrent layers to a Maker, with scales under which their state matters."""

import math

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import (
    Activation,
    GRUOptions,
    SVDFOptions,
    UnidirectionalSequenceLSTMOptions,
)
from tests.helpers.maker import ACTIVATIONS

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
HIDDEN, CELL = 18, 19
_BIAS_TYPES = {DType.INT8: DType.INT32, DType.INT16: DType.INT64}


def weights(m, shape, dtype, per_row=False):
    bound = 1 / math.sqrt(shape[-1])
    if dtype.is_float:
        return m.constant(m.values(shape, dtype, -bound, bound), dtype)
    scales = bound / dtype.limits[1] * m.random.uniform(0.5, 2, shape[0] if per_row else 1)
    return m.constant(m.values(shape, dtype), dtype, Quantization.of(scales))


def bias(m, size, vector, matrix, dtype=None):
    values = m.values(size, DType.FLOAT32, -1, 1)
    if vector.dtype.is_float:
        return m.constant(values, DType.FLOAT32)
    scale = vector.quantization.scales[0] * matrix.quantization.scales[0]
    return m.constant(values / scale, dtype or _BIAS_TYPES[vector.dtype], Quantization.of(scale))


def _per_row(m, source):
    return source.dtype.is_float and m.flip()


def _norm(m, cells, dtype):
    """The weights and bias of layer normalisation."""
    gains, shifts = m.random.uniform(0.3, 1, cells), m.random.uniform(-1, 1, cells)
    if dtype.is_float:
        return m.constant(gains, dtype), m.constant(shifts, dtype)
    scale = m.random.uniform(1, 8) / 32767
    return (
        m.constant(gains / scale, DType.INT16, Quantization.of(scale)),
        m.constant(shifts / scale * 1024, DType.INT32, Quantization.of(scale / 1024)),
    )


def lstm_inputs(m, source, weight_type, time_major=False, extras=(), sizes=None):
    """`extras` may hold "coupled", "peephole", "projection" and "norm".

    `sizes` are the numbers of cells and of outputs.
    """
    # Normalising a few sums magnifies their rounding.
    dtype, cells = source.dtype, m.integer(5, 12) if "norm" in extras else m.integer(1, 7)
    batches, features = source.shape[time_major], source.shape[2]
    outputs = m.integer(1, 7) if "projection" in extras else cells
    cells, outputs = sizes or (cells, outputs)
    inputs = [source] + [None] * 23
    for gate in range("coupled" in extras, 4):
        inputs[1 + gate] = weights(m, (cells, features), weight_type, _per_row(m, source))
        inputs[5 + gate] = weights(m, (cells, outputs), weight_type, _per_row(m, source))
        inputs[12 + gate] = bias(m, cells, source, inputs[1 + gate])
        if "norm" in extras:
            inputs[20 + gate], inputs[12 + gate] = _norm(m, cells, dtype)
    if "peephole" in extras:
        for index in range(9 + ("coupled" in extras), 12):
            inputs[index] = weights(m, (cells,), weight_type if dtype.is_float else DType.INT16)
    if "projection" in extras:
        inputs[16] = weights(m, (outputs, cells), weight_type)
        inputs[17] = m.choice(None, bias(m, outputs, source, inputs[16]))
    inputs[HIDDEN] = m.variable((batches, outputs), dtype, m.quantization(dtype, 1))
    if dtype.is_float:
        inputs[CELL] = m.variable((batches, cells), dtype)
    else:
        scale = Quantization.of(2.0 ** m.integer(-16, -8))
        inputs[CELL] = m.variable((batches, cells), DType.INT16, scale)
    return inputs


def lstm(m, inputs, **options):
    options = UnidirectionalSequenceLSTMOptions(**{"activation": Activation.TANH, **options})
    return m.layer(LSTM, inputs, options, quantization=inputs[HIDDEN].quantization)


def svdf_inputs(m, source, feature_type, time_type, rank=1, memory=None):
    (batches, features), units, memory = source.shape, m.integer(1, 5), memory or m.integer(1, 4)
    state_type = source.dtype if source.dtype.is_float else time_type
    state = m.variable((batches, units * rank * memory), state_type, m.quantization(state_type))
    feature = weights(m, (units * rank, features), feature_type, _per_row(m, source))
    time = weights(m, (units * rank, memory), time_type, _per_row(m, source))
    return [source, feature, time, bias(m, units, state, time, DType.INT32), state]


def svdf(m, inputs, rank=1, activation=None):
    dtype = inputs[0].dtype
    allowed = (*ACTIVATIONS, Activation.TANH) if dtype.is_float else ACTIVATIONS
    options = SVDFOptions(rank=rank, activation=activation or m.choice(*allowed))
    return m.layer("SVDF", inputs, options, quantization=m.quantization(dtype))


def gru_inputs(m, source, weight_type):
    (_, batches, features), units = source.shape, m.integer(1, 6)
    inputs = [source]
    for depth in (features, units):
        matrix = weights(m, (3 * units, depth), weight_type, m.flip())
        inputs += [matrix, m.choice(None, bias(m, 3 * units, source, matrix))]
    return [*inputs, m.operand((batches, units), DType.FLOAT32, low=-1, high=1)]


def gru(m, inputs, **options):
    return m.layer("GRU", inputs, GRUOptions(**options))
