"""Chooses cuts that share out the work and let few bytes cross."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ops.forms import STORABLE
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.transforms.prepare import prepare_with_findings
from mcutool.transforms.shapes.resolver import Findings
from mcutool.transforms.splitting.cutting import working_layers
from mcutool.transforms.splitting.state import variables_used

SLACK = Fraction(11, 10)
"""The heaviest part may be this much heavier than it need be, if fewer bytes then cross."""

Costs = NDArray[np.float64]


def balanced_cuts(graph: Graph, macs: Sequence[int], count: int, settings: Settings) -> list[int]:
    """The layers after which to cut for `count` parts. `macs` has an entry for each layer."""
    prepared, findings = prepare_with_findings(graph, settings)
    traffic = _traffic(graph, findings)
    if not 1 <= count <= len(traffic) + 1:
        raise UsageError(
            f"The model cannot be split into {count} parts.",
            f"Ask for 1 to {len(traffic) + 1}. No cut may divide a variable, "
            "or let a tensor cross whose size depends on data.",
        )
    # Layers that run as one cost more apart, and may round floats otherwise.
    fused: set[int] = set()
    for layer in prepared.layers:
        numbers = [origin.number for origin in layer.origins if not origin.graph]
        fused.update(range(min(numbers, default=0), max(numbers, default=0)))
    seams = {cut: size for cut, size in traffic.items() if cut not in fused}
    work = [
        number + _elements(layer, findings)
        for layer, number in zip(graph.layers, macs, strict=True)
    ]
    return choose_cuts(work, seams if len(seams) >= count - 1 else traffic, count)


def choose_cuts(work: Sequence[int], traffic: Mapping[int, int], count: int) -> list[int]:
    """The cuts with the least `traffic` that leave no part with too much of the work.

    Among equals, it takes those whose heaviest part is lightest.
    """
    cuts = sorted(traffic)
    done = list(accumulate(work))
    edges = np.array([0, *(done[cut] for cut in cuts), done[-1]], float)
    prices = np.array([0, *(traffic[cut] for cut in cuts), 0], float)

    def search(extend: Callable[[Costs, Costs, int], Costs]) -> tuple[float, list[int]]:
        """The best way to the last edge in `count` parts, given what one more part costs."""
        best, starts = np.where(np.arange(len(edges)) == 0, 0, np.inf), []
        for _ in range(count):
            ways = [extend(best[:e], edges[e] - edges[:e], e) for e in range(1, len(edges))]
            best = np.array([np.inf, *(way.min() for way in ways)])
            starts.append([0, *(int(way.argmin()) for way in ways)])
        path = [len(edges) - 1]
        for start in reversed(starts[1:]):
            path.append(start[path[-1]])
        return best[-1], [cuts[edge - 1] for edge in reversed(path[1:])]

    def cheapest(limit: int) -> tuple[float, list[int]]:
        return search(lambda cost, load, end: np.where(load <= limit, cost + prices[end], np.inf))

    low = int(search(lambda heaviest, load, _: np.maximum(heaviest, load))[0])
    high = int(low * SLACK)
    least, chosen = cheapest(high)
    while low < high:
        middle = (low + high) // 2
        cost, candidate = cheapest(middle)
        if cost == least:
            high, chosen = middle, candidate
        else:
            low = middle + 1
    return chosen


def _elements(layer: Layer, findings: Findings) -> int:
    """A layer with no MACs still has its results to make."""
    made = (tensor for tensor in layer.outputs if tensor not in findings.constants)
    return sum(math.prod(findings.shapes.get(tensor, tensor.shape)) for tensor in made)


def _traffic(graph: Graph, findings: Findings) -> dict[int, int]:
    """The bytes that would cross after each layer where a cut may fall."""
    working = working_layers(graph)
    layers = {n: layer for n, layer in enumerate(graph.layers) if layer in working}
    last_read = {tensor: n for n, layer in layers.items() for tensor in layer.operands}
    uses = variables_used(graph)
    last_use = {v: n for n, layer in layers.items() for v in uses[layer]}
    last_result = max(
        (n for n, layer in layers.items() if set(layer.outputs) & set(graph.outputs)), default=0
    )
    traffic: dict[int, int] = {}
    crossing: set[Tensor] = set()
    fresh: set[Tensor] = set()
    barred_until = 0
    for number, layer in layers.items():
        made = {tensor for tensor in layer.outputs if tensor not in findings.constants}
        crossing = {t for t in crossing | made if last_read.get(t, 0) > number}
        barred_until = max([barred_until, *(last_use[variable] for variable in uses[layer])])
        # Each part must give something that was made since the cut before it.
        fresh |= made
        has_result = any(t in crossing or t in graph.outputs for t in fresh)
        can_cross = all(t in findings.shapes and t.dtype in STORABLE for t in crossing)
        if has_result and can_cross and barred_until <= number < last_result:
            traffic[number] = sum(t.dtype.nbytes(math.prod(findings.shapes[t])) for t in crossing)
            fresh.clear()
    return traffic
