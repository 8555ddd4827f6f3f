"""Runs samples through a model."""

from typing import Unpack

from mcutool.device.runtime import run_samples
from mcutool.device.target import Target
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.samples.data import Data, gather_inputs
from mcutool.support.outputs import StrPath


def run(
    model: Model | StrPath,
    inputs: Data,
    *,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where = "sim",
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> tuple[Array, ...]:
    """Runs the samples in order, and returns an array for each output.

    Each file starts from fresh state, which is then kept from one of its samples to the next.
    The outputs have a first axis of samples if the inputs do. An output whose shape differs from
    sample to sample is then an array of objects, which holds each sample's own array.
    """
    target = Target.of(on, board, device)
    graph = graph_of(model, settings)
    plan = target.compile(graph, settings)
    samples = gather_inputs(inputs, graph, plan.program.input_tensors, preprocessing)
    return tuple(map(samples.as_given, run_samples(target, plan, samples)))
