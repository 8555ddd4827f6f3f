"""Constants copied to RAM: the same results, and only in room that the settings allow."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from mcutool.backend.compiler import compile_graph
from mcutool.backend.variants.registry import variants
from mcutool.backend.variants.staging import Stageable
from mcutool.ir.graph import DType
from mcutool.options.settings import Settings
from mcutool.targets.cpu import find_cpu
from tests.backend.schedule import networks
from tests.backend.variants.bench import Bench, Call
from tests.backend.variants.cases import calls_for
from tests.backend.variants.convolutions import layer, same
from tests.helpers.maker import Maker

STAGEABLE = [variant for variant in variants() if issubclass(variant, Stageable)]


def staged(variant):
    return SimpleNamespace(
        alignment=variant.alignment,
        over_read=variant.over_read,
        cycles=variant.cycles,
        of=lambda k: variant.of(k).staged(),
    )


def test_staged_variants_match_the_simulator():
    bench = Bench([(staged(each), call) for each in STAGEABLE for call in calls_for(each)[2:8]])
    bench.assert_matches_simulator(bench.run_in_unicorn())


def test_staging_saves_about_what_it_estimates():
    cases = layer(same(12, 3), same(8, 3), 8, 8), layer(same(12, 1), same(8, 1), 8, 16)
    kernels = [replace(case, relu=True).kernel() for case in cases]
    calls = [
        (each, Call(kernel))
        for each in STAGEABLE
        for kernel in kernels
        if each.replaces is type(kernel)
        and each.cycles(kernel)
        and each.of(kernel).staging().cycles
    ]
    before, after = Bench(calls).cycles(), Bench([(staged(v), c) for v, c in calls]).cycles()
    estimates = [variant.of(call.kernel).staging().cycles for variant, call in calls]
    assert len(calls) >= 4
    assert [a - b for a, b in zip(before, after, strict=True)] == pytest.approx(estimates, rel=0.3)


def staged_layers(**settings):
    """Of a network whose first layer sets the peak, and whose last has room beside it."""
    m = Maker("staging")
    wide = networks.conv(m, m.source((1, 16, 16, 32), DType.INT8), 8, (2, 2))
    graph = m.finish(networks.conv(m, wide, 8, (2, 2)))
    plan = compile_graph(graph, find_cpu("cortex-m4"), Settings(**settings))
    routines = (step.routine for step in plan.program.steps if isinstance(step.routine, Stageable))
    return [any(o.view.buffer.name == "staged weights" for o in r.operands()) for r in routines]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [False, True]),
        ({"optimize": "ram"}, [False, True]),
        ({"ram_budget": 1 << 16}, [True, True]),
        ({"optimize": "speed"}, [True, True]),
    ],
)
def test_only_a_budget_or_speed_spends_ram_on_it(settings, expected):
    assert staged_layers(**settings) == expected
