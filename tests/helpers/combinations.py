"""Draws a network together with a way to store, quantise and compile it, and its right answers."""

import functools
from dataclasses import dataclass

import numpy as np

import mcutool
from mcutool.formats.schema import Format
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Graph
from mcutool.options.settings import Settings
from mcutool.transforms.quantizing.calibration.quantizer import Goal, quantize_graph
from mcutool.transforms.quantizing.calibration.trial import Dataset
from tests.frontend.onnx.models import reference as run_onnxruntime
from tests.frontend.onnx.random_graphs import random_model
from tests.helpers.checks import simulate
from tests.helpers.graphs import AS_WRITTEN, DTYPES, random_graph
from tests.helpers.maker import Maker
from tests.helpers.oracles import run_tflite_micro
from tests.helpers.references import assert_matches_reference

_CALLS_WITH_A_HOP = 3
_CALIBRATION_SAMPLES = 8
_QUANTIZATIONS = {
    "int8": (DType.INT8, DType.INT8),
    "int16": (DType.INT8, DType.INT16),
    "int4": (DType.INT4, DType.INT8),
}


@dataclass(frozen=True)
class Combination:
    graph: Graph
    settings: Settings
    calls: list
    """The inputs of each call in turn."""
    expected: list
    traits: tuple[str, ...]


def draw_combination(seed, updatable):
    m = Maker("campaign", seed)
    content, traits = _draw_file(m, seed)
    graph = graph_of(mcutool.load(content))
    if traits[0] == "onnx":
        reference = functools.partial(_by_onnxruntime, content)
    else:
        reference = _by_each_layer if traits[1] == "uint8" else run_tflite_micro
    if traits[1] == "float32" and not m.integer(0, 11):
        name = m.choice(*_QUANTIZATIONS)
        graph, traits = _quantized(m, graph, name), (*traits, f"quantize to {name}")
        reference = _by_plain_simulator if traits[0] == "onnx" else run_tflite_micro

    (source,), way = graph.inputs, m.choice("whole", "whole", "hop", "rows")
    settings = Settings(
        optimize=m.choice("speed", "balanced", "ram"),
        hop=min(m.choice(1, 2, 3, 4, 6), source.shape[1]) if way == "hop" else None,
        time_axis=1 if way == "hop" else None,
        row_input=way == "rows",
        max_slice=m.choice(None, None, None, 30_000, 150_000),
        updatable=updatable,
    )
    calls, windows = _draw_inputs(m, source, settings.hop)
    traits += (way, f"optimize {settings.optimize}")
    traits += ("slices",) * bool(settings.max_slice) + ("updatable",) * updatable
    return Combination(graph, settings, calls, reference(graph, windows), traits)


def _draw_file(m, seed):
    if not m.integer(0, 4):
        return random_model(seed, m.choice(2, 3, 5)), ("onnx", "float32")
    dtype, file_format = (
        m.choice(*DTYPES, *[DType.INT8] * 5, DType.FLOAT32, DType.INT16),
        m.choice(*Format),
    )
    graph = random_graph(m, dtype, m.choice(1, 1, 1, 1, 2, 2, 3), calibrates=not m.integer(0, 39))
    return write_bytes(graph, file_format), (file_format.name.lower(), str(dtype))


def _quantized(m, graph, name):
    samples = m.values((_CALIBRATION_SAMPLES, *graph.inputs[0].shape), DType.FLOAT32)
    data = Dataset((samples,), frozenset(range(len(samples))))
    result = quantize_graph(graph, data, Goal(*_QUANTIZATIONS[name], None, None), Settings())
    return graph_of(mcutool.load(write_bytes(result)))


def _draw_inputs(m, source, hop):
    """What each call takes, and the whole window that it stands for."""
    if hop is None:
        calls = [[m.values(source.shape, source.dtype)]]
        return calls, calls
    zero = source.quantization.zero_points[0] if source.quantization else 0
    window, calls, windows = np.full(source.shape, zero, source.dtype.numpy), [], []
    for _ in range(_CALLS_WITH_A_HOP):
        frames = m.values((source.shape[0], hop, *source.shape[2:]), source.dtype)
        window = np.concatenate([window[:, hop:], frames], axis=1)
        calls.append([frames])
        windows.append([window])
    return calls, windows


def _by_onnxruntime(content, graph, samples):
    return [run_onnxruntime(content, sample) for sample in samples]


def _by_plain_simulator(graph, samples):
    """No other runtime has all of ONNX's layers in integers."""
    return simulate(graph, samples, AS_WRITTEN)


def _by_each_layer(graph, samples):
    outputs = _by_plain_simulator(graph, samples)
    assert_matches_reference(graph, samples, outputs)
    return outputs
