"""Runs samples through a model."""

from collections.abc import Callable, Sequence

import numpy as np

from mcutool.device.target import Infer, Target
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array
from mcutool.options.places import Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.samples.data import Data, gather_inputs
from mcutool.samples.reader import Samples
from mcutool.support.outputs import StrPath
from mcutool.support.progress import with_progress


def run(
    model: Model | StrPath,
    inputs: Data,
    *,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where = "sim",
    board: StrPath | None = None,
    port: str | None = None,
    probe: str | None = None,
    flash: bool = True,
    recover: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> tuple[Array, ...]:
    """Runs the samples in order, and returns an array for each output.

    Each file starts from fresh state, which is then kept from one of its samples to the next.
    The outputs have a first axis of samples if the inputs do. An output whose shape differs from
    sample to sample is then an array of objects, which holds each sample's own array.
    """
    target = Target.of(on, board, port, cc, probe=probe, flash=flash, recover=recover)
    graph = graph_of(model)
    plan = target.compile(graph, settings)
    samples = gather_inputs(inputs, graph, plan.program.input_tensors, preprocessing)
    with (
        target.open(plan) as (infer, reset),
    ):
        stacked = infer_all(infer, samples, reset)
    return tuple(array[0, ...] for array in stacked) if samples.is_single else stacked


def infer_all(
    infer: Infer, samples: Samples, reset: Callable[[], None] | None = None
) -> tuple[Array, ...]:
    """Calls `reset` before the first sample of each file."""
    answers = []
    for number in with_progress("Running", range(len(samples))):
        if reset and number in samples.starts:
            reset()
        answers.append(infer(samples[number]).outputs)
    return tuple(map(stack_samples, zip(*answers, strict=True)))


def stack_samples(arrays: Sequence[Array]) -> Array:
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    return np.fromiter(arrays, object)
