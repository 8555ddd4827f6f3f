"""Runs samples, and says what the outputs mean."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from mcutool.api.running import infer_all, stack_samples
from mcutool.api.sources import files_read
from mcutool.backend.plan import Plan
from mcutool.device.target import Answer, Target
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array, Tensor
from mcutool.ir.program import Boundary, Port
from mcutool.options.places import Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.samples.arrays import named_npz_bytes, npz_bytes, safe_keys
from mcutool.samples.classes import Classes, read_labels
from mcutool.samples.data import Data, gather_inputs, paths_in
from mcutool.samples.expectations import are_true_classes, expected_classes, expected_outputs
from mcutool.samples.reader import Samples
from mcutool.samples.shapes import essential
from mcutool.samples.values import dequantize
from mcutool.sim.executor import Executor
from mcutool.support.errors import InputError, UsageError
from mcutool.support.outputs import Kind, StrPath, require_apart, require_writable, write_file


@dataclass(frozen=True)
class Evaluation:
    """The results of some samples. Every array has a first axis that counts them."""

    samples: tuple[str, ...]
    """A name for each: its file, with its place there if the file has several."""
    outputs: tuple[Array, ...]
    """In the model's own types."""
    real_outputs: tuple[Array, ...]
    scores: Array | None
    """A row of real scores for each sample, from the first output that is a vector."""
    labels: tuple[str, ...]
    expected_classes: tuple[int, ...] | None
    """The true classes, if `expect` gave them: by number, by label or as one-hot rows."""
    agreement: float | None
    """If `expect` gave other scores, the share of samples whose top class is the same in those."""
    largest_differences: tuple[float, ...] | None
    """For each output, in real values, if whole outputs were expected."""
    layers: Mapping[str, Array]
    """If traced, every input and every layer's result, by name."""

    @property
    def classes(self) -> tuple[int, ...]:
        """The class with the highest score, for each sample."""
        return () if self.scores is None else tuple(self.scores.argmax(axis=1).tolist())

    @property
    def accuracy(self) -> float | None:
        if self.expected_classes is None:
            return None
        return float(np.mean(np.equal(self.classes, self.expected_classes)))

    def __repr__(self) -> str:
        count = len(self.samples)
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return f"<Evaluation of {count:,} sample{'s' * (count != 1)}{accuracy}>"


def evaluate(
    model: Model | StrPath,
    inputs: Data,
    *,
    labels: StrPath | Sequence[str] | None = None,
    expect: Data | Sequence[int] | None = None,
    output: StrPath | None = None,
    trace: StrPath | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where = "sim",
    board: StrPath | None = None,
    port: str | None = None,
    probe: str | None = None,
    flash: bool = True,
    recover: bool = False,
    cc: str | None = None,
    settings: Settings = DEFAULTS,
) -> Evaluation:
    """Like `run`, with real values, classes and accuracy.

    `labels` is a file or a list of class names. `expect` gives each sample's class, by number or
    label, or its whole outputs. `output` and `trace` are .npz files to save: the outputs, and
    every layer.
    """
    target = Target.of(on, board, port, cc, probe=probe, flash=flash, recover=recover)
    if trace is not None:
        if on != "sim":
            raise UsageError(
                "Only the simulator saves layers.",
                "Leave out --on. `mcutool test` compares a device's layers with the simulator's.",
            )
        # Passes would fuse some layers away, and without them the model may not fit.
        target = replace(target, board=None)
        settings = replace(settings, passes=False, ram_budget=None)
    labels_file = Path(labels) if isinstance(labels, str | os.PathLike) else None
    saved = paths_in([each for each in (output, trace) if each is not None])
    read = files_read(model, board, settings, inputs, labels_file, expect)
    for place, path in enumerate(saved):
        require_apart(path, [*read, *saved[:place]])
        require_writable(path, Kind.ARRAYS)
        if path.is_file() and any(e.is_dir() and e.samefile(path.parent) for e in paths_in(inputs)):
            raise UsageError(
                f"{str(path)!r} is in a folder of samples, and may be one of them.",
                "Save the results outside that folder, or remove the file first.",
            )
    graph = graph_of(model)
    plan = target.compile(graph, settings)
    ports = plan.program.outputs
    besides = [*paths_in(labels_file), *paths_in(expect)]
    samples = gather_inputs(inputs, graph, plan.program.input_tensors, preprocessing, besides)

    scored = next((n for n, each in enumerate(ports) if _is_vector(each)), None)
    count = 0 if scored is None else ports[scored].tensor.size
    names = _labels(labels, count, ports)
    wanted = wanted_outputs = other_classes = None
    if expect is not None:
        wanted = expected_classes(expect, Classes(count, names), samples) if count else None
        if wanted is None:
            wanted_outputs = expected_outputs(
                cast(Data, expect), ports, samples, preprocessing, real=True
            )
            if scored is not None:
                rows = wanted_outputs.arrays[scored].reshape(-1, count)
                if are_true_classes(cast(Data, expect), rows):
                    wanted = rows.argmax(axis=1).tolist()
                else:
                    other_classes = rows.argmax(axis=1)
    is_sequence = len(samples.starts) < len(samples)
    if wanted is not None and is_sequence and plan.recurrent_state and settings.state is None:
        raise UsageError(
            "This model keeps state, so each sample's class would depend on those before it.",
            "Add --state reset if the samples are separate, or --state keep for a sequence.",
        )

    layers: dict[str, Array] = {}
    if trace is not None:
        outputs, layers = _traced(plan, samples)
        write_file(
            Path(trace),
            named_npz_bytes({k: _as_given(v, samples) for k, v in layers.items()}),
            Kind.ARRAYS,
        )
    else:
        with (
            target.open(plan) as (infer, reset),
        ):
            outputs = infer_all(infer, samples, reset)
    if output is not None:
        write_file(
            Path(output),
            npz_bytes([_as_given(each, samples) for each in outputs], "out"),
            Kind.ARRAYS,
        )
    real = tuple(_real(array, each.tensor) for array, each in zip(outputs, ports, strict=True))
    scores = None if scored is None else real[scored].reshape(-1, count)
    agreement = None
    if scores is not None and other_classes is not None:
        agreement = float(np.mean(scores.argmax(axis=1) == other_classes))
    return Evaluation(
        samples=_sample_names(samples),
        outputs=outputs,
        real_outputs=real,
        scores=scores,
        labels=names,
        expected_classes=None if wanted is None else tuple(wanted),
        agreement=agreement,
        largest_differences=(
            tuple(map(_largest_difference, real, wanted_outputs.arrays)) if wanted_outputs else None
        ),
        layers=layers,
    )


def _is_vector(port: Port) -> bool:
    return len(essential(port.tensor.shape)) == 1 and port.tensor.size > 1 and not port.extents


def _labels(
    labels: StrPath | Sequence[str] | None, count: int, ports: Sequence[Port]
) -> tuple[str, ...]:
    if labels is None:
        return ()
    if not count:
        raise UsageError(
            "Labels need an output with a score for each class, and this model's are "
            f"{', '.join(port.tensor.describe() for port in ports)}.",
            "Leave out --labels.",
        )
    if isinstance(labels, str | os.PathLike):
        return read_labels(Path(labels), count)
    if len(labels) != count:
        raise InputError(f"There are {len(labels)} labels for {count} classes.", "Give one each.")
    return tuple(labels)


def _as_given(array: Array, samples: Samples) -> Array:
    return array[0, ...] if samples.is_single else array


def _real(array: Array, tensor: Tensor) -> Array:
    if array.dtype == object:
        return stack_samples([dequantize(each, tensor) for each in array])
    return dequantize(array, tensor)


def _largest_difference(have: Array, want: Array) -> float:
    differs = (have != want) & ~(np.isnan(have) & np.isnan(want))
    return float(np.abs(have[differs].astype(np.float64) - want[differs]).max(initial=0))


def _sample_names(samples: Samples) -> tuple[str, ...]:
    if not samples.sources:
        return tuple(map(str, range(len(samples))))
    totals, seen, names = Counter(samples.sources), Counter[Path](), []
    for path in samples.sources:
        names.append(f"{path}[{seen[path]}]" if totals[path] > 1 else str(path))
        seen[path] += 1
    return tuple(names)


def _traced(plan: Plan, samples: Samples) -> tuple[tuple[Array, ...], dict[str, Array]]:
    """The outputs and the layers. Each round of a loop counts as another layer."""
    executor = Executor(plan)
    records: list[dict[tuple[Tensor, int], Array]] = []

    def infer(inputs: Sequence[Array]) -> Answer:
        pairs = zip(plan.program.inputs, inputs, strict=True)
        record = {(port.tensor, 1): values for port, values in pairs}
        runs = Counter(tensor for tensor, _ in record)
        records.append(record)

        def observe(boundary: Boundary) -> None:
            for port in boundary.ports if boundary.is_end else ():
                runs[port.tensor] += 1
                record[port.tensor, runs[port.tensor]] = executor.value_of(port)

        return Answer(executor.invoke(inputs, observe))

    outputs = infer_all(infer, samples, executor.reset)
    keys = list(dict.fromkeys(key for record in records for key in record))
    names = safe_keys(tensor.name for tensor, _ in keys)
    arrays = (_with_gaps([record.get(key) for record in records]) for key in keys)
    return outputs, dict(zip(names, arrays, strict=True))


def _with_gaps(arrays: Sequence[Array | None]) -> Array:
    """A sample that took another branch gets an empty array."""
    present = [np.asarray(array) for array in arrays if array is not None]
    if len(present) == len(arrays):
        return stack_samples(present)
    empty = np.empty((0,) * max(present[0].ndim, 1), present[0].dtype)
    return stack_samples([empty if array is None else np.atleast_1d(array) for array in arrays])
