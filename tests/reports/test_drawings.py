"""What the drawings say of a plan and a graph, with no compiler or browser."""

import itertools
from types import SimpleNamespace

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.options.settings import Settings
from mcutool.reports.page.arena import HEIGHT, draw_arena
from mcutool.reports.page.flow import draw_flow
from mcutool.reports.page.occupancy import BufferKind, find_allocations, find_timeline
from mcutool.targets.cpu import find_cpu
from tests.backend.schedule import networks
from tests.helpers.maker import Maker


@pytest.fixture(scope="module")
def graph():
    return networks.bulging(Maker(), networks.residual)


def test_the_arena_is_drawn_as_it_was_planned(graph):
    roles = set()
    for optimize in ("speed", "ram"):
        plan = compile_graph(graph, find_cpu("cortex-m4"), Settings(optimize=optimize))
        allocations, timeline = find_allocations(plan), find_timeline(plan)
        roles |= {allocation.role for allocation in allocations}
        highest = max(timeline, key=lambda step: step.nbytes)
        assert (highest.time, highest.nbytes) == (plan.peak_time, plan.lower_bound)
        assert {allocation.buffer for allocation in allocations} == set(plan.lifetimes)
        clashes = {a.area & b.area for a, b in itertools.combinations(allocations, 2)}
        assert set(filter(None, clashes)) == {t.shared for t in allocations if t.shared}

        chart = draw_arena(plan, allocations, timeline)
        assert all(0 <= b.box.y < b.box.y + b.box.height <= HEIGHT + 1e-6 for b in chart.blocks)
        tallest = next(column.bar for column in chart.columns if column.is_peak)
        assert chart.peak.x < tallest.middle < chart.peak.x + chart.peak.width
    assert roles == set(BufferKind)


def test_a_skip_connection_passes_through_no_layer(graph):
    about = SimpleNamespace(outputs=(), weight_bytes=0, macs=0)
    layers = {layer.origins[0]: about for layer in graph.layers}
    flow = draw_flow(graph, SimpleNamespace(graph=graph, input_shapes=[()], layers=layers))
    links = {(edge.source.stop.number, edge.target.stop.number) for edge in flow.edges}
    assert links == {
        *(("", "0"), ("0", "1"), ("1", "2"), ("0", "3"), ("2", "4")),
        *(("3", "4"), ("4", "5"), ("5", "6"), ("6", "")),
    }
    for edge, node in itertools.product(flow.edges, flow.nodes):
        assert node.x != edge.source.x or not edge.source.y < node.y < edge.target.y
