"""Finds, for each byte of each layer's result, the call after which it is final and where it is."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, Layer, Tensor
from mcutool.ir.program import Boundary, Buffer, Port, Step, Storage
from mcutool.sim.executor import Executor

_NO_CALL = -1


@dataclass(frozen=True, eq=False)
class Result:
    """One output of one run of a layer."""

    layer: Layer
    tensor: Tensor
    values: Array
    earlier_runs: int
    """How often this layer has already run in this inference, as it may in a loop."""


@dataclass(frozen=True)
class Piece:
    """Adjacent bytes of a result, which are in `buffer` at `offset` just after a call."""

    call: int
    """Counts the calls of the inference."""
    step: Step
    result: Result
    span: range
    """Within the result's bytes."""
    buffer: Buffer
    offset: int


@dataclass(frozen=True)
class Trace:
    outputs: tuple[Array, ...]
    results: tuple[Result, ...]
    pieces: tuple[Piece, ...]
    """Its parts in the order in which they are written. A view of another result has none."""


def trace(executor: Executor, inputs: Sequence[Array]) -> Trace:
    tracer = _Tracer(executor)
    outputs = executor.invoke(inputs, tracer.at_boundary, tracer.after_call)
    pieces = sorted(tracer.pieces, key=lambda piece: piece.call)
    return Trace(outputs, tuple(tracer.results), tuple(pieces))


class _Tracer:
    """A call may leave junk in bytes that a later one sets, so only the last writer counts."""

    def __init__(self, executor: Executor) -> None:
        self.results: list[Result] = []
        self.pieces: list[Piece] = []
        self._executor = executor
        self._calls: list[Step] = []
        self._runs: Counter[Boundary] = Counter()
        self._last_writers: dict[Buffer, Array] = {}
        self._held_in: dict[Buffer, Buffer] = {}

    def after_call(self, step: Step, rows: range) -> None:
        for operand in step.operands:
            if operand.is_written and not operand.is_scratch:
                held, span = operand.view.buffer, operand.span(rows)
                whole = held.stands_for or held
                if whole not in self._last_writers:
                    self._last_writers[whole] = np.full(whole.nbytes, _NO_CALL, np.int32)
                self._last_writers[whole][span.start : span.stop] = len(self._calls)
                self._held_in[whole] = held
        self._calls.append(step)

    def at_boundary(self, boundary: Boundary) -> None:
        if not boundary.is_end:
            return
        for port in boundary.ports:
            values = self._executor.value_of(port)
            result = Result(boundary.layer, port.tensor, values, self._runs[boundary])
            self.results.append(result)
            # A breakpoint cannot check state. The layers that read a history are checked.
            is_written = port.view.buffer in self._last_writers and values.size
            if is_written and port.view.buffer.storage is not Storage.STATE:
                self.pieces += self._claim(port, result)
        self._runs[boundary] += 1

    def _claim(self, port: Port, result: Result) -> Iterator[Piece]:
        """The bytes of a result that no earlier result has."""
        first, held = port.view.offset, self._held_in[port.view.buffer]
        writers = self._last_writers[port.view.buffer][first : first + result.values.nbytes]
        changes = np.flatnonzero(np.diff(writers)) + 1
        laps = range(-first % held.nbytes, len(writers), held.nbytes)
        for start, stop in itertools.pairwise(sorted({0, *changes.tolist(), *laps, len(writers)})):
            if (call := int(writers[start])) != _NO_CALL:
                offset = (first + start) % held.nbytes
                yield Piece(call, self._calls[call], result, range(start, stop), held, offset)
        writers.fill(_NO_CALL)
