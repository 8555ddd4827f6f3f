"""Recurrent cells, as one fused layer where an operator has the same cell, or as a loop of steps.

Gates are stacked in ONNX's order: update, reset and candidate for a GRU, and input, output, forget
and candidate for an LSTM.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import (
    Activation,
    FullyConnectedOptions,
    GatherOptions,
    GRUOptions,
    SplitOptions,
    UnidirectionalSequenceLSTMOptions,
)
from mcutool.ir.graph.tensor import constant
from mcutool.ops.graph_builder import GraphBuilder, default_options
from mcutool.transforms.loops import LoopBuilder

_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_LSTM_GATES = [0, 2, 3, 1]
"""Where the operator's input, forget, candidate and output gates are in the stack."""


@dataclass(frozen=True, eq=False)
class Cell:
    from_input: Array
    from_hidden: Array
    input_bias: Array
    hidden_bias: Array
    functions: tuple[str, ...]
    """The operators for the gates, the candidate and the output, as far as the cell has them."""
    clip: float | None = None
    """Bounds what goes into a gate or the candidate."""

    usual_functions: ClassVar[tuple[str, ...]] = ("TANH",)
    states: ClassVar[int] = 1

    @property
    def units(self) -> int:
        return int(self.from_hidden.shape[1])

    def step(self, b: GraphBuilder, x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        """The next states, of which the first is the output."""
        raise NotImplementedError

    def fused(
        self, b: GraphBuilder, x: Tensor, first: Sequence[Tensor], all_steps: bool
    ) -> Tensor | None:
        """The outputs of all steps, or at least of the last, if one operator can give them."""
        return None

    @property
    def _is_usual(self) -> bool:
        return self.functions == self.usual_functions and self.clip is None

    def _sums(
        self, b: GraphBuilder, x: Tensor, hidden: Tensor, rows: slice = slice(None)
    ) -> Tensor:
        bias = (self.input_bias + self.hidden_bias)[rows]
        new = _dense(b, x, self.from_input[rows], bias)
        return _binary(b, "ADD", new, _dense(b, hidden, self.from_hidden[rows], None))

    def _activate(self, b: GraphBuilder, function: int, x: Tensor) -> Tensor:
        if self.clip is not None:
            x = b.apply("MINIMUM", b.apply("MAXIMUM", x, _floats(-self.clip)), _floats(self.clip))
        return b.apply(self.functions[function], x)


class RnnStep(Cell):
    def step(self, b: GraphBuilder, x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        return [self._activate(b, 0, self._sums(b, x, states[0]))]


@dataclass(frozen=True, eq=False)
class GruStep(Cell):
    resets_after: bool = True
    """Whether the reset gate scales the recurrent sums, as in PyTorch, and not the state."""

    usual_functions = ("LOGISTIC", "TANH")

    def step(self, b: GraphBuilder, x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        (hidden,), last = states, slice(2 * self.units, None)
        gates = self._activate(b, 0, self._sums(b, x, hidden, slice(2 * self.units)))
        update, reset = _split(b, gates, 2)
        if self.resets_after:
            old = _dense(b, hidden, self.from_hidden[last], self.hidden_bias[last])
            new = _dense(b, x, self.from_input[last], self.input_bias[last])
            sums = _binary(b, "ADD", new, _binary(b, "MUL", old, reset))
        else:
            sums = self._sums(b, x, _binary(b, "MUL", hidden, reset), last)
        candidate = self._activate(b, 1, sums)
        kept = _binary(b, "MUL", _binary(b, "SUB", hidden, candidate), update)
        return [_binary(b, "ADD", candidate, kept)]

    def fused(
        self, b: GraphBuilder, x: Tensor, first: Sequence[Tensor], all_steps: bool
    ) -> Tensor | None:
        if not (self._is_usual and self.resets_after):
            return None
        arrays = self.from_input, self.input_bias, self.from_hidden, self.hidden_bias
        options = GRUOptions(
            activation=Activation.TANH, return_sequences=all_steps, time_major=True
        )
        return b.apply("GRU", x, *map(_floats, arrays), first[0], options=options)


@dataclass(frozen=True, eq=False)
class LstmStep(Cell):
    peepholes: Array | None = None

    usual_functions = ("LOGISTIC", "TANH", "TANH")
    states = 2

    def step(self, b: GraphBuilder, x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        hidden, memory = states
        sums = _split(b, self._sums(b, x, hidden), 4)

        def gate(number: int, seen: Tensor) -> Tensor:
            if self.peepholes is None:
                return self._activate(b, 0, sums[number])
            peep = _binary(b, "MUL", seen, _floats(np.split(self.peepholes, 3)[number]))
            return self._activate(b, 0, _binary(b, "ADD", sums[number], peep))

        added = _binary(b, "MUL", gate(0, memory), self._activate(b, 1, sums[3]))
        memory = _binary(b, "ADD", _binary(b, "MUL", gate(2, memory), memory), added)
        return [_binary(b, "MUL", gate(1, memory), b.apply(self.functions[2], memory)), memory]

    def fused(
        self, b: GraphBuilder, x: Tensor, first: Sequence[Tensor], all_steps: bool
    ) -> Tensor | None:
        if not self._is_usual or self.peepholes is not None:
            return None
        stacks = self.from_input, self.from_hidden, self.input_bias + self.hidden_bias
        new, old, biases = ([_floats(np.split(s, 4)[n]) for n in _LSTM_GATES] for s in stacks)
        inputs = x, *new, *old, *[None] * 3, *biases, *[None] * 2, *first, *[None] * 4
        options = UnidirectionalSequenceLSTMOptions(activation=Activation.TANH, time_major=True)
        return b.apply(_LSTM, *inputs, options=options)


def recur(
    b: GraphBuilder,
    name: str,
    cell: Cell,
    x: Tensor,
    first: Sequence[Tensor],
    all_steps: bool,
    all_states: bool,
) -> tuple[Tensor | None, Sequence[Tensor | None]]:
    """Runs the cell along the first axis of `x`: the outputs of all steps, and the last states."""
    if all_states or not (outputs := cell.fused(b, x, first, all_steps)):
        return _in_steps(b, name, cell, x, first, all_steps)
    steps, batch, units = outputs.shape
    last = outputs
    if steps > 1:
        last = b.apply("SLICE", outputs, constant([steps - 1, 0, 0]), constant([1, batch, units]))
    return outputs if all_steps else None, [_reshaped(b, last, (batch, units)), None]


def _in_steps(
    b: GraphBuilder, name: str, cell: Cell, x: Tensor, first: Sequence[Tensor], all_steps: bool
) -> tuple[Tensor | None, Sequence[Tensor]]:
    if x.shape[0] == 1:
        states = cell.step(b, _reshaped(b, x, x.shape[1:]), first)
        return _reshaped(b, states[0], (1, *states[0].shape)) if all_steps else None, states
    body = GraphBuilder(b.origins)
    loop = LoopBuilder(body, first, [x])
    row = body.apply("GATHER", loop.invariants[0], loop.counter, options=GatherOptions())
    states = cell.step(body, row, loop.carried)
    results = loop.finish(b, name, constant(x.shape[0]), states, states[:all_steps])
    return results[-1] if all_steps else None, results[: len(states)]


def expand_fused_cells(graph: Graph) -> Graph:
    """Turns what tflite cannot say into loops: a GRU, and an LSTM that starts afresh each time."""
    b = GraphBuilder()
    for number, layer in enumerate(graph.map_nested(expand_fused_cells).layers):
        b.origins = layer.origins
        if (found := _cell_of(layer)) is None:
            b.append(layer)
            continue
        cell, states = found
        x, result = layer.input(0), layer.output
        first = [_reshaped(b, each, (x.shape[1], cell.units)) for each in states]
        name = f"{graph.name}_{number}"
        history, last = _in_steps(b, name, cell, x, first, all_steps=result.shape[0] > 1)
        inputs = history or last[0], constant(result.shape)
        b.append(Layer("RESHAPE", inputs, (result,), origins=layer.origins))
    return replace(graph, layers=tuple(b.layers))


def _cell_of(layer: Layer) -> tuple[Cell, list[Tensor]] | None:
    """With its first states. It undoes `Cell.fused`."""
    places = {"GRU": (5,), _LSTM: (18, 19)}.get(layer.operator, ())
    states = [layer.input(place) for place in places]
    if not states or layer.output.dtype is not DType.FLOAT32 or any(t.is_variable for t in states):
        return None
    parameters = {n: t for n, t in enumerate(layer.inputs) if t and n not in (0, *places)}
    if not all(t.is_constant and t.dtype is DType.FLOAT32 for t in parameters.values()):
        return None
    arrays = {n: t.values() for n, t in parameters.items()}
    if layer.operator == "GRU":
        new, old = (arrays.get(n, np.zeros(len(arrays[1]))).ravel() for n in (2, 4))
        return GruStep(arrays[1], arrays[3], new, old, GruStep.usual_functions), states
    usual = UnidirectionalSequenceLSTMOptions(activation=Activation.TANH, time_major=True)
    if layer.options != usual or set(arrays) != {*range(1, 9), *range(12, 16)}:
        return None
    new, old, bias = (
        np.concatenate([arrays[first + n] for n in np.argsort(_LSTM_GATES)]) for first in (1, 5, 12)
    )
    return LstmStep(new, old, bias, np.zeros_like(bias), LstmStep.usual_functions), states


def _floats(values: Array | float) -> Tensor:
    return constant(values, DType.FLOAT32)


def _reshaped(b: GraphBuilder, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.shape == shape else b.apply("RESHAPE", x, constant(shape))


def _dense(b: GraphBuilder, x: Tensor, weights: Array, bias: Array | None) -> Tensor:
    inputs = x, _floats(weights), None if bias is None else _floats(bias)
    return b.apply("FULLY_CONNECTED", *inputs, options=FullyConnectedOptions())


def _binary(b: GraphBuilder, operator: str, x: Tensor, y: Tensor) -> Tensor:
    return b.apply(operator, x, y, options=default_options(operator))


def _split(b: GraphBuilder, x: Tensor, count: int) -> tuple[Tensor, ...]:
    return b.add(Layer("SPLIT", (constant(1), x), (x,), SplitOptions(num_splits=count), b.origins))
