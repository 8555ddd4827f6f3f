import functools

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Activation
from mcutool.ops.forms import choices
from tests.helpers import recurrent
from tests.helpers.recurrent import LSTM
from tests.ops.cases import case, formula


@case(LSTM)
def lstm(m, operator, form):
    source = m.source((m.integer(1, 4), m.integer(1, 4), m.integer(1, 9)), form.output)
    weight_type, time_major = choices(form.inputs[1])[0], m.flip()
    inputs = recurrent.lstm_inputs(m, source, weight_type, time_major)
    return recurrent.lstm(m, inputs, time_major=time_major, cell_clip=m.choice(0.0, 0.3, 10.0))


@case("SVDF")
def svdf(m, operator, form):
    source, rank = m.source((m.integer(1, 3), m.integer(1, 9)), form.output), m.integer(1, 3)
    return recurrent.svdf(m, recurrent.svdf_inputs(m, source, *form.inputs[1:3], rank), rank)


@case("GRU")
def gru(m, operator, form):
    batches = m.choice(1, 1, 2, 3)
    source = m.source((m.integer(1, 5), batches, m.integer(1, 7)), DType.FLOAT32)
    inputs = recurrent.gru_inputs(m, source, form.inputs[1])
    return recurrent.gru(m, inputs, return_sequences=m.flip(), time_major=batches > 1 or m.flip())


def _reals(layer, values):
    """Every input in float64, with integer weights scaled row by row."""
    for tensor, stored in zip(layer.inputs, values, strict=True):
        scales = tensor.quantization.scales if tensor and tensor.quantization else [1.0]
        yield 0.0 if stored is None else (stored.T * np.array(scales)).T


@functools.cache
def _state(variable):
    """Formulas update this in place, from one sample to the next."""
    return np.zeros(variable.shape)


def _logistic(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


@formula("GRU")
def gru_formula(layer, *values):
    x, w, w_bias, u, u_bias, h = _reals(layer, values)
    rows, n = [], h.shape[1]
    for now in x:
        a, b = now @ w.T + w_bias, h @ u.T + u_bias
        z, r = _logistic(a + b)[:, :n], _logistic(a + b)[:, n : 2 * n]
        h = z * h + (1 - z) * np.tanh(a[:, 2 * n :] + r * b[:, 2 * n :])
        rows.append(h)
    return np.array(rows if layer.options.return_sequences else [h])


@formula(LSTM)
def lstm_formula(layer, *values):
    x, *rest = _reals(layer, values)
    w, u, b = rest[0:4], rest[4:8], rest[11:15]
    h, c = map(_state, layer.inputs[recurrent.HIDDEN : recurrent.CELL + 1])
    time_axis, limit, rows = int(not layer.options.time_major), layer.options.cell_clip, []
    for now in np.moveaxis(x, time_axis, 0):
        i, f, g, o = (now @ w[k].T + h @ u[k].T + b[k] for k in range(4))
        c[...] = _logistic(f) * c + _logistic(i) * np.tanh(g)
        if limit:
            c[...] = c.clip(-limit, limit)
        h[...] = _logistic(o) * np.tanh(c)
        rows.append(h.copy())
    return np.stack(rows, time_axis)


_ACTIVATIONS = {
    Activation.NONE: lambda x: x,
    Activation.RELU: lambda x: x.clip(0),
    Activation.RELU6: lambda x: x.clip(0, 6),
    Activation.RELU_N1_TO_1: lambda x: x.clip(-1, 1),
    Activation.TANH: np.tanh,
}


@formula("SVDF")
def svdf_formula(layer, *values):
    x, feature, time, bias, _ = _reals(layer, values)
    memory = _state(layer.inputs[4]).reshape(len(x), *time.shape)
    memory[...] = np.roll(memory, -1, axis=2)
    memory[..., -1] = x @ feature.T
    filtered = np.einsum("bft,ft->bf", memory, time).reshape(len(x), -1, layer.options.rank)
    return _ACTIVATIONS[layer.options.activation](filtered.sum(axis=2) + bias)
