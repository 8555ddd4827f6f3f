"""Samples, and how far a changed graph's outputs are from the float ones on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcutool.ir.graph import Array, Graph, Tensor
from mcutool.ops.registry import find_operator
from mcutool.transforms.quantizing.calibration.batches import (
    Changes,
    Evaluator,
    Values,
    Watcher,
    chosen,
    has_state,
)

_BATCH_BYTES = 32 << 20
_KEPT_BYTES = 192 << 20
_MOST_KEPT = 512
_SEARCH_WORK = 10**9
"""About how many elements a search may compute, for each setting that it tries in each layer."""
_MACS_AN_ELEMENT = 16
_LEAST_SEARCHED = 24


@dataclass(frozen=True)
class Dataset:
    arrays: tuple[Array, ...]
    """One for each input."""
    starts: frozenset[int]
    """The samples that start from fresh state."""

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, part: slice) -> Self:
        first = part.start or 0
        starts = frozenset(max(number - first, 0) for number in self.starts)
        return replace(self, arrays=tuple(each[part] for each in self.arrays), starts=starts)


def sample_bytes(graph: Graph) -> int:
    return sum(tensor.nbytes for tensor in graph.tensors() if not tensor.is_constant) or 1


def run_batches(
    graph: Graph, data: Dataset, changes: Changes | None = None, watch: Watcher | None = None
) -> Iterator[list[Array]]:
    """The outputs, a few samples at a time."""
    step = 1 if has_state(graph) else max(_BATCH_BYTES // sample_bytes(graph), 1)
    for start in range(0, len(data), step):
        if start == 0 or start in data.starts:
            evaluator = Evaluator(changes, watch)
        inputs = [each[start : start + step] for each in data.arrays]
        yield [np.broadcast_to(v, (len(inputs[0]), *v.shape[1:])) for v in evaluator(graph, inputs)]


def outputs_of(graph: Graph, data: Dataset, changes: Changes | None = None) -> list[Array]:
    return list(map(np.concatenate, zip(*run_batches(graph, data, changes), strict=True)))


def power_of(outputs: Sequence[Array]) -> list[float]:
    """What each output's squared error is measured against."""
    return [
        float(np.square(each, dtype=float).sum() or 1) if each.dtype.kind == "f" else each.size or 1
        for each in outputs
    ]


def error_of(got: Sequence[Array], want: Sequence[Array], powers: Sequence[float]) -> float:
    """The outputs' relative squared errors, summed. An index or a truth is just right or wrong."""
    total = 0.0
    for ours, theirs, power in zip(got, want, powers, strict=True):
        misses = ours - theirs if theirs.dtype.kind == "f" else ours != theirs
        total += float(np.square(misses, dtype=float).sum()) / power
    return total if np.isfinite(total) else np.inf


def kept_count(graph: Graph) -> int:
    """How many samples' activations may be in memory together."""
    return int(np.clip(_KEPT_BYTES // sample_bytes(graph), 2, _MOST_KEPT))


class Trial:
    """Keeps the float activations of some samples, so that a change runs only the layers after it.

    The more work the graph is, the fewer samples it takes.
    """

    def __init__(self, graph: Graph, data: Dataset) -> None:
        operators = ((layer, find_operator(layer)) for layer in graph.layers)
        macs = sum(operator.macs(layer) for layer, operator in operators if operator)
        work = len(graph.layers) * (sample_bytes(graph) // 4 + macs // _MACS_AN_ELEMENT) or 1
        self._graph = graph
        self._data = data[: min(max(_SEARCH_WORK // work, _LEAST_SEARCHED), kept_count(graph))]
        self.values: Values = {}
        """Empty for a graph with state, which is always run whole."""
        if not has_state(graph):
            self.values = dict(zip(graph.inputs, self._data.arrays, strict=True))
            for layer in graph.layers:
                self.values |= Evaluator().results(layer, self.values)
        self._outputs = outputs_of(graph, self._data)
        self._powers = power_of(self._outputs)

    def __len__(self) -> int:
        return len(self._data)

    def first_use(self, tensors: Sequence[Tensor]) -> int:
        """The place of the first layer that has to do with one, itself or in a nested graph."""
        for place, layer in enumerate(self._graph.layers):
            nested = (t for g in layer.subgraphs for each in g.walk() for t in each.tensors())
            if not set(tensors).isdisjoint((*layer.operands, *layer.outputs, *nested)):
                return place
        return 0

    def error(
        self, graph: Graph, first: int, changes: Changes, samples: Array | slice = slice(None)
    ) -> float:
        """`graph` differs only from the place `first` on. Only `samples` are run and counted."""
        if not self.values:
            return error_of(outputs_of(graph, self._data, changes), self._outputs, self._powers)
        earlier = {*graph.inputs, *(t for layer in graph.layers[:first] for t in layer.outputs)}
        read = {*graph.outputs, *(t for layer in graph.layers[first:] for t in layer.operands)}
        evaluator = Evaluator(changes)
        values = evaluator.changed({t: chosen(self.values[t], samples) for t in earlier & read})
        want = [each[samples] for each in self._outputs]
        return error_of(evaluator.resume(graph, values, first), want, self._powers)
