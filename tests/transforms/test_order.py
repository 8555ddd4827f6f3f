import itertools
import random

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.ir.graph import DType, Tensor
from mcutool.options.settings import Settings
from mcutool.sim.executor import Executor
from mcutool.transforms.passes.order import reorder_layers
from mcutool.transforms.passes.sequencing import Job, Variable, leanest_order
from tests.helpers import flow, layers
from tests.helpers.checks import assert_same, simulate
from tests.helpers.graphs import AS_WRITTEN
from tests.helpers.maker import Maker


def random_jobs(seed, count):
    draw = random.Random(seed)
    values, jobs = [Variable(draw.randint(1, 50))], []
    for _ in range(count):
        sources = draw.sample(range(len(values)), min(len(values), draw.randint(1, 2)))
        reads = frozenset(values[each] for each in sources)
        values.append(Variable(draw.choice((10, 10, draw.randint(1, 99))), draw.random() < 0.2))
        alike = frozenset(value for value in reads if value.nbytes == values[-1].nbytes)
        after = frozenset(each - 1 for each in sources if each)
        jobs.append(Job(after, reads, frozenset(values[-1:]), alike))
    return jobs


def is_legal(jobs, order):
    return all(jobs[number].after <= set(order[:at]) for at, number in enumerate(order))


def peak(jobs, order):
    live, most = set(jobs[0].reads), 0
    for at, number in enumerate(order):
        live |= jobs[number].writes
        needed = {value for later in order[at + 1 :] for value in jobs[later].reads}
        dead = {value for value in live - needed if not value.is_kept}
        shared = max((value.nbytes for value in dead & jobs[number].replaces), default=0)
        most = max(most, sum(value.nbytes for value in live) - shared)
        live -= dead
    return most


def test_small_problems_match_brute_force():
    improved = 0
    for seed in range(80):
        jobs = random_jobs(seed, 4 + seed % 4)
        orders = [o for o in itertools.permutations(range(len(jobs))) if is_legal(jobs, o)]
        found = tuple(leanest_order(jobs))
        assert found in orders
        assert peak(jobs, found) == min(peak(jobs, order) for order in orders), seed
        improved += peak(jobs, found) < peak(jobs, orders[0])
    assert improved > 20


@pytest.mark.parametrize("seed", range(4))
def test_large_problems_get_a_legal_and_better_order(seed):
    jobs = random_jobs(seed, 80)
    found = leanest_order(jobs)
    assert sorted(found) == list(range(80))
    assert is_legal(jobs, found)
    assert peak(jobs, found) < peak(jobs, range(80))


def fan(m, source, width=3):
    """Every branch grows before any shrinks, which is the worst order."""
    grown = [m.layer("TILE", [source, m.ints([20 + n, 1])]) for n in range(width)]
    shrunk = [m.layer("GATHER", [each, m.ints([7])]) for each in grown]
    return m.layer("ADD_N", shrunk)


def numbers(graph):
    return [layer.origins[0].number for layer in graph.layers]


def test_each_branch_of_a_wide_graph_runs_to_its_end():
    m = Maker()
    order = numbers(reorder_layers(m.finish(fan(m, m.source((1, 8), DType.FLOAT32), 40))))
    most_grown = max(itertools.accumulate(1 if number < 40 else -1 for number in order))
    assert most_grown == 1


def test_an_order_that_is_as_good_as_any_stays():
    m = Maker()
    x = m.source((4,), DType.FLOAT32)
    left, right = m.layer("ABS", [x]), m.layer("NEG", [x])
    graph = m.finish(layers.add(m, m.layer("SIN", [left]), m.layer("COS", [right])))
    assert reorder_layers(graph) is graph


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_arena_shrinks_and_observers_see_the_same(is_nested):
    m = Maker()
    x = m.source((1, 8), DType.FLOAT32)
    results = (
        flow.repeat(m, m.ints([2]), [x], lambda n, x: [fan(n, x)]) if is_nested else [fan(m, x)]
    )
    graph = m.finish(*results)
    samples = m.inputs_for(graph)
    plan, plain = compile_graph(graph), compile_graph(graph, settings=AS_WRITTEN)
    assert plan.arena_bytes < plain.arena_bytes / 2
    assert_same(graph, simulate(graph, samples), simulate(graph, samples, AS_WRITTEN))

    def observed(plan):
        executor, seen = Executor(plan), {}

        def observe(boundary):
            if boundary.is_end and boundary.layer.operator in ("TILE", "GATHER"):
                seen[boundary.layer.origins] = executor.value_of(boundary.ports[0]).tolist()

        executor.invoke(samples[0], observe)
        return seen

    assert len(observed(plan)) == 6
    assert observed(plan) == observed(plain)


def test_a_budget_that_only_the_new_order_meets():
    m = Maker()
    graph = m.finish(fan(m, m.source((1, 8), DType.FLOAT32)))
    assert compile_graph(graph, settings=Settings(ram_budget=1000)).ram_bytes <= 1000


def test_state_is_used_in_the_order_of_the_model():
    m = Maker()
    x = m.source((1, 8), DType.FLOAT32)
    large = m.layer("TILE", [x, m.ints([50, 1])])
    # Reading last would save RAM, and give the new value for the old.
    old = flow.read(m, "memory", Tensor("old", large.dtype, large.shape))
    flow.assign(m, "memory", large)
    graph = m.finish(fan(m, x), old)
    effects = [layer for layer in graph.layers if layer.has_effects]
    reordered = reorder_layers(graph)
    assert reordered is not graph
    assert [layer for layer in reordered.layers if layer.has_effects] == effects
