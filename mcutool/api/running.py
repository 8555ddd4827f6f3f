"""Runs samples through a model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mcutool.api.fitting import explaining_flash_overflow
from mcutool.api.model import Model, StrPath, graph_of
from mcutool.api.target import Target, Where
from mcutool.formats.samples import Samples, by_name, fit_samples, read_samples
from mcutool.graph import Array
from mcutool.program import Port
from mcutool.settings import DEFAULTS, Settings

Data = StrPath | Array | Mapping[str, ArrayLike] | Sequence[StrPath] | Sequence[Array]
"""Files, an array for each tensor, or arrays by key. An extra first axis means several samples."""


def gather_samples(data: Data, ports: Sequence[Port], prefix: str) -> Samples:
    tensors = [port.tensor for port in ports]
    if isinstance(data, Mapping):
        return fit_samples(by_name(data, tensors, prefix, "the mapping"), tensors)
    items = [data] if isinstance(data, str | os.PathLike | np.ndarray) else list(data)
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    if paths and len(paths) == len(items):
        return read_samples(paths, tensors, prefix)
    return fit_samples([np.asarray(item) for item in items], tensors)


def run(
    model: Model | StrPath,
    inputs: Data,
    *,
    on: Where = "sim",
    board: StrPath | None = None,
    port: str | None = None,
    probe: str | None = None,
    flash: bool = True,
    recover: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> tuple[Array, ...]:
    """Runs the samples in order, keeping state between them, and returns an array for each output.

    The outputs have a first axis of samples if the inputs do. An output whose shape differs from
    sample to sample is then an array of objects, which holds each sample's own array.
    """
    target = Target.of(on, board, port, cc, probe=probe, flash=flash, recover=recover)
    graph = graph_of(model)
    plan = target.compile(graph, settings)
    samples = gather_samples(inputs, plan.program.inputs, "in")
    with explaining_flash_overflow(graph, target.board, cc, settings), target.open(plan) as infer:
        answers = [infer(samples[index]).outputs for index in range(len(samples))]
    stacked = tuple(map(_stack, zip(*answers, strict=True)))
    return tuple(array[0, ...] for array in stacked) if samples.is_single else stacked


def _stack(arrays: Sequence[Array]) -> Array:
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    return np.fromiter(arrays, object)
