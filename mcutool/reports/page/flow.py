"""Lays a graph out as a line map: a row for each layer, and a lane for each result in waiting."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from mcutool.ir.graph import Graph, Tensor, short_name
from mcutool.reports.page import wording
from mcutool.reports.page.facts import Facts
from mcutool.reports.page.wording import Hover

_ROW = 30
_LANE = 20
_LABELS = 290


@dataclass(frozen=True)
class Stop:
    """A layer, an input or an output."""

    hover: Hover
    number: str
    label: str
    shape: str
    reads: tuple[Tensor, ...]
    writes: tuple[Tensor, ...]


@dataclass(frozen=True)
class FlowNode:
    stop: Stop
    x: int
    y: int


@dataclass(frozen=True)
class Edge:
    """Runs down its source's lane as far as `bend`, and curves from there to its target."""

    source: FlowNode
    target: FlowNode
    bend: int


@dataclass(frozen=True)
class Flow:
    name: str
    """Empty for the main graph."""
    nodes: tuple[FlowNode, ...]
    edges: tuple[Edge, ...]
    label_x: int
    width: int
    height: int


def draw_flow(graph: Graph, facts: Facts) -> Flow:
    stops = list(_stops(graph, facts))
    writers = {tensor: row for row, stop in enumerate(stops) for tensor in stop.writes}
    links = dict.fromkeys(
        (writers[tensor], row)
        for row, stop in enumerate(stops)
        for tensor in stop.reads
        if tensor in writers
    )
    last_readers = dict(links.keys())
    nodes: list[FlowNode] = []
    taken_until: dict[int, int] = {}
    for row, stop in enumerate(stops):
        lane = next(lane for lane in itertools.count() if taken_until.get(lane, 0) <= row)
        taken_until[lane] = last_readers.get(row, row)
        nodes.append(FlowNode(stop, (lane + 1) * _LANE, row * _ROW + _ROW // 2))
    label_x = (len(taken_until) + 1) * _LANE
    return Flow(
        name="" if graph is facts.graph else graph.name,
        nodes=tuple(nodes),
        edges=tuple(Edge(nodes[a], nodes[b], nodes[b].y - _ROW) for a, b in links),
        label_x=label_x,
        width=label_x + _LABELS,
        height=len(stops) * _ROW,
    )


def _stops(graph: Graph, facts: Facts) -> Iterator[Stop]:
    for index, tensor in enumerate(graph.inputs):
        shape = wording.shape(facts.input_shapes[index]) if graph is facts.graph else ""
        hover = Hover(
            (), f"Input {index}", (short_name(tensor.name), f"{tensor.dtype.value} {shape}")
        )
        yield Stop(hover, "", f"input {index}", shape, (), (tensor,))
    for layer in graph.layers:
        (origin,) = layer.origins
        about = facts.layers[origin]
        details = (
            short_name(origin.name),
            *(f"Output: {each.dtype} {wording.shape(each.shape)}" for each in about.outputs),
            f"{about.weight_bytes:,} bytes of weights, {about.macs:,} MACs",
        )
        shape = wording.shape(about.outputs[0].shape) if about.outputs else ""
        hover = Hover((origin,), wording.layers((origin,)), details)
        yield Stop(hover, str(origin.number), layer.kind, shape, layer.operands, layer.outputs)
    for index, tensor in enumerate(graph.outputs):
        hover = Hover((), f"Output {index}", (short_name(tensor.name),))
        yield Stop(hover, "", f"output {index}", "", (tensor,), ())
