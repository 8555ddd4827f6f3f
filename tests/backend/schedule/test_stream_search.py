"""The bound that ends the search for streams."""

import math
from unittest import mock

import numpy as np
import pytest

from benchmarks import networks
from mcutool.backend.compiler import compile_graph
from mcutool.backend.schedule import stream_search
from mcutool.targets.cpu import find_cpu


@pytest.mark.parametrize("spare", [0.5, 40.5, 200.5, math.inf])
def test_the_floor_is_the_least_size_that_the_spare_time_can_buy(spare):
    random = np.random.default_rng(0)
    for _ in range(50):
        steps = [[(100, 0), *map(tuple, random.integers(1, 100, (4, 2)))] for _ in range(5)]
        floor = stream_search._Floor(0, spare)
        for shares in steps:
            floor.add_step(shares)
        costs = (
            sum(min((c for n, c in shares if n <= size), default=math.inf) for shares in steps)
            for size in range(101)
        )
        assert floor.nbytes == next(size for size, cost in enumerate(costs) if cost < spare)


def test_a_long_network_does_not_have_every_stream_tried(monkeypatch):
    tried = mock.Mock(wraps=stream_search.StreamCandidate)
    monkeypatch.setattr(stream_search, "StreamCandidate", tried)
    compile_graph(networks.residual(120), find_cpu("cortex-m4"))
    assert 120 < tried.call_count < 120 * 16
