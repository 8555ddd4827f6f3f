"""Gives a model raw sound or raw sensor readings for its input."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mcutool.backend.compiler import compile_graph
from mcutool.frontend.features.attach import features_alone, with_features
from mcutool.frontend.model import Model, as_exported, as_model, file_of, graph_of, warn_of_lost
from mcutool.ir.graph import Array, Tensor
from mcutool.options.features import Features
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.samples.remembered import Preparation, Remembered
from mcutool.sim.executor import Executor
from mcutool.support.errors import InputError
from mcutool.support.outputs import StrPath


def add_features(
    model: Model | StrPath, features: Features, *, settings: Settings = DEFAULTS
) -> Model:
    """The model with a stage of features before its first input, for `save` or any other call."""
    model = as_exported(as_model(model, settings), settings)
    graph = with_features(graph_of(model), features)
    warn_of_lost(model, graph)
    known, raw = Remembered.of(graph.metadata), graph.inputs[0]
    earlier = known.inputs.get(model.inputs[0].name, Preparation())
    if (preparation := _preparation(features, raw, earlier)) is not None:
        graph = replace(known, inputs={**known.inputs, raw.name: preparation}).written_to(graph)
    return Model(model.name, model.format, graph, file_of(model))


def _preparation(features: Features, raw: Tensor, earlier: Preparation) -> Preparation | None:
    """Scaled readings have the columns that the model had. Spectra have others."""
    if features.is_sound:
        return Preparation(sample_rate=features.sample_rate)
    _, readings, axes = raw.shape
    has_same_columns = len(earlier.headings) in (axes, readings if axes == 1 else axes)
    if features.kind == "scale" and has_same_columns:
        return Preparation(headings=earlier.headings)
    return None


def compute_features(signals: ArrayLike, features: Features) -> Array:
    """What the chip computes, bit for bit, so that a model can be trained on it.

    The first axis of the int16 `signals` counts them. Each is a row of samples, or a table of
    readings by axes. Each result is laid out as the preset's library has it.
    """
    values = np.asarray(signals)
    is_whole = values.dtype.kind in "iu" and np.array_equal(values, values.astype(np.int16))
    if not (is_whole and values.size and values.ndim > 1):
        raise InputError(
            f"The signals are {values.dtype}{list(values.shape)}, and not rows of int16.",
            "Multiply sound from -1 to 1 by 32768 and round it. Put a single signal in a list.",
        )
    executor, results = Executor(compile_graph(features_alone(features, values.shape[1:]))), []
    for signal in values.astype(np.int16):
        executor.reset()
        results.append(executor.invoke([signal[None]])[0][0])
    return np.stack(results)
