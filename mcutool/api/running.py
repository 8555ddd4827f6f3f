"""Runs samples through a model, and says what the outputs mean."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from mcutool.api.sources import files_read
from mcutool.device.evaluating import run_quickest
from mcutool.device.runtime import run_samples, trace_samples
from mcutool.device.target import Target
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.evaluation import Evaluation, Scoring
from mcutool.samples.arrays import named_npz_bytes, npz_bytes
from mcutool.samples.data import Data, gather_inputs, paths_in
from mcutool.samples.files import folder_holds
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, require_apart, require_writable, write_file


def run(
    model: Model | StrPath,
    inputs: Data,
    *,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where | None = None,
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> tuple[Array, ...]:
    """Runs the samples in order, and returns an array for each output.

    Each file starts from fresh state, which is then kept from one of its samples to the next.
    The outputs have a first axis of samples if the inputs do. An output whose shape differs from
    sample to sample is then an array of objects, which holds each sample's own array.

    Without `on`, a short job is simulated and a long one runs as C on this computer.
    """
    target = Target.of(on or "sim", board, device)
    graph = graph_of(model, settings)
    plan = target.compile(graph, settings)
    samples = gather_inputs(inputs, graph, plan.program.input_tensors, preprocessing, (), settings)
    if on is None:
        outputs, _ = run_quickest(graph, settings, target, plan, samples)
    else:
        outputs = run_samples(target, plan, samples)
    return tuple(map(samples.as_given, outputs))


def evaluate(
    model: Model | StrPath,
    inputs: Data,
    *,
    labels: StrPath | Sequence[str] | None = None,
    expect: Data | Sequence[int] | None = None,
    output: StrPath | None = None,
    trace: StrPath | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where | None = None,
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> Evaluation:
    """Like `run`, with real values, classes and accuracy.

    `labels` is a file or a list of class names. `expect` gives each sample's class, by number or
    label, or its whole outputs. `output` and `trace` are .npz files to save: the outputs, and
    every layer.
    """
    target = Target.of(on or "sim", board, device)
    if trace is not None:
        if target.on != "sim":
            raise UsageError(
                "Only the simulator saves layers.",
                "Leave out --on. `mcutool test` compares a device's layers with the simulator's.",
            )
        # Passes would fuse some layers away, and without them the model may not fit.
        target = replace(target, board=None)
        settings = replace(settings, passes=False, ram_budget=None)
    read = files_read(model, board, settings, inputs, labels, expect)
    saved = [Path(each) for each in (output, trace) if each is not None]
    _check_outputs(saved, read, [*paths_in(inputs), *paths_in(expect)])
    graph = graph_of(model, settings)
    plan = target.compile(graph, settings)
    besides = [*paths_in(labels), *paths_in(expect)]
    samples = gather_inputs(
        inputs, graph, plan.program.input_tensors, preprocessing, besides, settings
    )
    scoring = Scoring.of(plan.program.outputs, samples, labels, expect, preprocessing)
    scoring.require_state_chosen(plan, settings)

    layers, place = dict[str, Array](), target.on
    if trace is None and on is None:
        outputs, place = run_quickest(graph, settings, target, plan, samples)
    elif trace is None:
        outputs = run_samples(target, plan, samples)
    else:
        outputs, layers = trace_samples(plan, samples)
        content = named_npz_bytes({name: samples.as_given(each) for name, each in layers.items()})
        write_file(Path(trace), content, Kind.ARRAYS)
    if output is not None:
        content = npz_bytes([samples.as_given(each) for each in outputs], "out")
        write_file(Path(output), content, Kind.ARRAYS)
    return scoring.evaluation(outputs, layers, place)


def _check_outputs(saved: Sequence[Path], read: Sequence[Path], data: Sequence[Path]) -> None:
    for place, path in enumerate(saved):
        require_apart(path, [*read, *saved[:place]])
        require_writable(path, Kind.ARRAYS)
        if path.is_file() and any(folder_holds(each, path) for each in data):
            raise UsageError(
                f"{str(path)!r} is in a folder of samples, and may be one of them.",
                "Save the results outside that folder, or remove the file first.",
            )
