"""What --optimize and --ram-budget promise of a plan's size and time."""

import numpy as np
import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType
from mcutool.options.settings import Settings
from mcutool.support.errors import DoesNotFitError
from mcutool.targets.cpu import find_cpu
from tests.backend.schedule import networks
from tests.helpers.maker import Maker


def sinking(m):
    """Each output can overlap its input, so the budget sets the number of slides."""
    image = m.source((1, 20, 4, 8), DType.INT8)
    for _ in range(6):
        image = networks.depthwise(m, image)
    return m.finish(image)


def residual(m):
    return networks.bulging(m, networks.residual, height=12)


def branching(m):
    return networks.bulging(m, networks.unet, height=12)


def planned(graph, **settings):
    return compile_graph(graph, find_cpu("cortex-m4"), Settings(**settings))


@pytest.fixture(scope="module", params=[sinking, residual, branching])
def graph(request):
    return request.param(Maker("goals"))


def test_each_goal_trades_time_for_ram(graph):
    plans = [planned(graph, optimize=goal) for goal in ("ram", "balanced", "speed")]
    sizes, cycles = [p.ram_bytes for p in plans], [p.estimated_cycles for p in plans]
    assert sizes == sorted(sizes)
    assert cycles == sorted(cycles, reverse=True)


def test_a_larger_budget_is_never_slower(graph):
    least, ample = planned(graph, optimize="ram"), planned(graph, ram_budget=1 << 20)
    cycles = [least.estimated_cycles]
    for budget in map(int, np.linspace(least.ram_bytes, ample.ram_bytes, 6)):
        plan = planned(graph, ram_budget=budget)
        assert plan.ram_bytes <= budget
        cycles.append(plan.estimated_cycles)
    assert cycles == sorted(cycles, reverse=True)
    assert cycles[0] > cycles[-1] == ample.estimated_cycles


@pytest.mark.parametrize("goal", ["balanced", "ram"])
def test_one_byte_too_few_names_the_least(graph, goal):
    least = planned(graph, optimize="ram").ram_bytes
    with pytest.raises(DoesNotFitError, match=f"at least {least:,} bytes"):
        planned(graph, optimize=goal, ram_budget=least - 1)


def test_the_same_model_gives_the_same_plan(graph):
    """Buffers hash by identity, and each compilation makes new ones."""
    plans = [planned(graph, optimize="ram") for _ in range(3)]
    assert len({tuple((b.name, at) for b, at in plan.offsets.items()) for plan in plans}) == 1
