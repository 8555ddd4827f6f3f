"""RNN, GRU and LSTM: one layer for each direction where an operator has the same cell."""

from dataclasses import replace

import numpy as np

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import DType, Shape, Tensor
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.transforms.cells import Cell, GruStep, LstmStep, RnnStep, recur

_FUNCTIONS = {"sigmoid": "LOGISTIC", "tanh": "TANH", "relu": "RELU"}
_CELLS: dict[str, type[Cell]] = {"RNN": RnnStep, "GRU": GruStep, "LSTM": LstmStep}
_DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_BIAS, _LENGTHS, _FIRST_STATE, _PEEPHOLES = 3, 4, 5, 7


@converts(*_CELLS, folds=False)
def _recurrent(node: Node, b: OnnxBuilder) -> list[OnnxValue | None]:
    is_batch_first = node.get("layout")
    x = node.x.transposed((1, 0, 2)) if is_batch_first else node.x
    steps = x.shape[0]
    if node.optional(_LENGTHS) and np.any(node.constant(_LENGTHS, "sequence lengths") != steps):
        raise UnsupportedLayerError("its sequences must all have the full length")
    results = []
    for number, is_reverse in enumerate(_DIRECTIONS[node.get("direction")]):
        cell = _cell(node, number)
        order = {0: range(steps)[:: -1 if is_reverse else 1]}
        first = [
            _first_state(node, b, n, number, (x.shape[1], cell.units)) for n in range(cell.states)
        ]
        source = b.arranged(b.slice(x, order))
        name = node.environment.graph_name(node.proto.op_type.lower())
        history, last = recur(b, name, cell, source, first, node.needs(0), node.needs(2))
        sequence = b.slice(OnnxValue.of(history), order) if history else None
        results.append([sequence, *(tensor and OnnxValue.of(tensor) for tensor in last)])

    def joined(output: int) -> OnnxValue:
        """The axis of directions comes before the batch."""
        parts = [part for each in results if (part := each[output])]
        axis = parts[0].rank - 2
        whole = b.concatenate(parts, axis + 1)
        split = b.reshape(whole, (*whole.shape[:-1], len(parts), -1))
        if is_batch_first:
            return split if output else split.transposed((1, 0, 2, 3))
        return split.transposed((1, 0, 2) if output else (0, 2, 1, 3))

    return [joined(n) if is_needed else None for n, is_needed in enumerate(node.needed)]


def _cell(node: Node, direction: int) -> Cell:
    node.ignore("hidden_size")  # The weights say it.
    kind = _CELLS[node.proto.op_type]
    if node.x.dtype is not DType.FLOAT32:
        raise UnsupportedLayerError(f"the type {node.x.dtype} is not supported")
    from_input, from_hidden = (node.constant(n, "weights")[direction] for n in (1, 2))
    biases = np.zeros(2 * len(from_input), np.float32)
    if node.optional(_BIAS):
        biases = node.constant(_BIAS, "bias")[direction]
    functions, count = kind.usual_functions, len(kind.usual_functions)
    if names := node.get("activations"):
        chosen = names[direction * count :][:count]
        if unknown := [name for name in chosen if name.lower() not in _FUNCTIONS]:
            raise UnsupportedLayerError(f"the activation {unknown[0]!r} is not supported")
        functions = tuple(_FUNCTIONS[name.lower()] for name in chosen)
    input_bias, hidden_bias = np.split(biases, 2)
    cell = kind(from_input, from_hidden, input_bias, hidden_bias, functions, node.get("clip"))
    if isinstance(cell, GruStep):
        return replace(cell, resets_after=bool(node.get("linear_before_reset")))
    if isinstance(cell, LstmStep) and node.optional(_PEEPHOLES):
        return replace(cell, peepholes=node.constant(_PEEPHOLES, "peepholes")[direction])
    return cell


def _first_state(node: Node, b: OnnxBuilder, number: int, direction: int, shape: Shape) -> Tensor:
    given = node.optional(_FIRST_STATE + number)
    if given is None:
        return b.arranged(OnnxValue.constant(np.zeros(shape, np.float32)))
    given = given.transposed((1, 0, 2)) if node.get("layout") else given
    if given.is_constant:
        return b.arranged(OnnxValue.constant(given.array[direction].reshape(shape)))
    return b.arranged(b.slice(given, {0: range(direction, direction + 1)}), shape=shape)
