"""The parts of calibration, each against a plainer way to the same result."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mcutool import ModelBuilder
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Tensor
from mcutool.options.settings import DEFAULTS
from mcutool.transforms.evaluation import Interpreter
from mcutool.transforms.quantizing.calibration.equalizing import equalize
from mcutool.transforms.quantizing.calibration.extremes import Extremes
from mcutool.transforms.quantizing.calibration.preparing import float_graph
from mcutool.transforms.quantizing.calibration.quantizer import Goal, quantize_graph
from mcutool.transforms.quantizing.calibration.rounding import round_weights
from mcutool.transforms.quantizing.calibration.trial import Dataset, outputs_of
from mcutool.transforms.quantizing.calibration.widths import least_harmful
from mcutool.transforms.quantizing.types import IntegerType
from tests.helpers.graphs import random_graph
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_litert

SEEDS = range(12)


def case(seed):
    graph, random = random_graph(Maker(seed), DType.FLOAT32), np.random.default_rng(seed)
    arrays = tuple(random.normal(size=(12, *t.shape)).astype(np.float32) for t in graph.inputs)
    return graph, Dataset(arrays, frozenset({0}))


def by_kernels(graph, arrays):
    run = Interpreter(graph)
    return list(map(np.stack, zip(*map(run, zip(*arrays, strict=True)), strict=True)))


def assert_near(got, want):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * max(np.abs(theirs).max(), 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_batches_give_what_the_kernels_give(seed):
    graph, data = case(seed)
    assert_near(outputs_of(graph, data), by_kernels(graph, data.arrays))


def test_equalizing_changes_tensors_and_no_output():
    changed = 0
    for graph, data in map(case, range(30)):
        prepared = float_graph(graph, DType.INT8, DEFAULTS)
        equalized = equalize(prepared, Extremes(prepared, data), 0.8)
        changed += any("equalized" in tensor.name for tensor in equalized.tensors())
        assert_near(outputs_of(equalized, data), by_kernels(graph, data.arrays))
    assert changed >= 10


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("activations", "error"), [(DType.INT8, 0.1), (DType.INT16, 0.03)])
def test_a_random_graph_becomes_integers_that_litert_runs(seed, activations, error):
    graph, data = case(seed)
    result = quantize_graph(graph, data, Goal(DType.INT8, activations, None, len), DEFAULTS)
    assert not any(tensor.dtype.is_float for tensor in result.tensors())
    arrays = [
        t.quantize(each).clip(*t.dtype.limits).astype(t.dtype.numpy)
        for t, each in zip(result.inputs, data.arrays, strict=True)
    ]
    got = zip(*run_litert(result, list(zip(*arrays, strict=True))), strict=True)
    for tensor, ours, want in zip(result.outputs, got, by_kernels(graph, data.arrays), strict=True):
        difference = tensor.dequantize(np.stack(ours)) - want
        assert np.linalg.norm(difference) <= error * np.linalg.norm(want)


def test_it_has_far_less_error_than_min_and_max_with_plain_rounding():
    random, sizes = np.random.default_rng(0), np.geomspace(0.03, 1, 16)
    first, second = (
        random.normal(size=(16, 12)) * sizes[:, None],
        random.normal(size=(6, 16)) / sizes,
    )
    b = ModelBuilder("uneven")
    x = b.dense(b.input((1, 12)), first, weight_layout="OI", activation="relu")
    graph = graph_of(b.finish(b.dense(x, second, weight_layout="OI")))
    samples, others = random.normal(size=(2, 200, 1, 12)).astype(np.float32)

    def plain(values, seen):
        return IntegerType.covering(seen.min(), seen.max(), DType.INT8).rounded(values)

    def rounded(weights):
        step = np.abs(weights).max(1, keepdims=True) / 127
        return (np.rint(weights / step) * step).T

    seen = np.maximum(samples @ first.T, 0)
    hidden = plain(np.maximum(plain(others, samples) @ rounded(first), 0), seen)
    theirs = plain(hidden @ rounded(second), seen @ second.T)
    goal = Goal(DType.INT8, DType.INT8, None, len)
    result = quantize_graph(graph, Dataset((samples,), frozenset({0})), goal, DEFAULTS)
    (integers,) = by_kernels(result, [result.inputs[0].quantize(others).clip(-128, 127)])
    ours, (want,) = result.outputs[0].dequantize(integers), by_kernels(graph, [others])
    assert np.linalg.norm(ours - want) < np.linalg.norm(theirs - want) / 1.5


def test_rounding_with_carried_error_beats_plain_rounding():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 6)) @ random.normal(size=(6, 40))
    inputs += 0.3 * random.normal(size=inputs.shape)
    weights = random.normal(size=(1, 8, 40))
    integers, scales = round_weights(
        weights, [np.cov(inputs.T)[None]], DType.INT4, np.zeros((1, 8))
    )
    assert set(np.unique(integers)) <= set(range(-8, 8))
    step = np.abs(weights).max(2, keepdims=True) / 7
    ours, plain = integers * scales[..., None], np.rint(weights / step) * step
    errors = [np.linalg.norm((each - weights)[0] @ inputs.T) for each in (ours, plain)]
    assert errors[0] < errors[1] / 3


def test_the_layers_for_int4_are_the_least_harmful_that_suffice():
    random, like = np.random.default_rng(0), Tensor("w", DType.FLOAT32, ())
    errors = {replace(like, shape=(n,)): random.uniform(1, 9) for n in random.integers(9, 500, 8)}
    for count in (1, 400, 900, 1300):
        subsets = (s for n in range(9) for s in itertools.combinations(errors, n))
        enough = (s for s in subsets if sum(each.size for each in s) >= count)
        assert set(least_harmful(errors, count)) == set(
            min(enough, key=lambda subset: sum(map(errors.get, subset)))
        )
