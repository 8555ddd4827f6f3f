"""What a model's outputs mean: real values, classes and accuracy."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.ir.graph import Array, Tensor
from mcutool.ir.program import Port
from mcutool.options.device import Where
from mcutool.options.preprocessing import Preprocessing
from mcutool.options.settings import Settings
from mcutool.samples.arrays import stack_samples
from mcutool.samples.classes import Classes, class_names
from mcutool.samples.collection import Samples
from mcutool.samples.data import Data
from mcutool.samples.expectations import are_true_classes, expected_classes, expected_outputs
from mcutool.samples.shapes import essential
from mcutool.samples.values import dequantize
from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath

_log = logging.getLogger("mcutool")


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
    on: Where
    """Where the model ran."""

    @property
    def classes(self) -> tuple[int, ...]:
        """The class with the highest score, for each sample."""
        return () if self.scores is None else tuple(self.scores.argmax(axis=1).tolist())

    @property
    def accuracy(self) -> float | None:
        if self.expected_classes is None:
            return None
        return (len(self.samples) - len(self.misclassified)) / len(self.samples)

    @property
    def confusion(self) -> Array | None:
        """How many samples of each true class, by row, were given each class, by column."""
        if self.expected_classes is None or self.scores is None:
            return None
        matrix = np.zeros((self.scores.shape[1],) * 2, np.int64)
        np.add.at(matrix, (np.array(self.expected_classes), np.array(self.classes)), 1)
        return matrix

    @property
    def recalls(self) -> Mapping[int, float]:
        """For each true class that has samples, the share of them that were given it."""
        expected = self.expected_classes or ()
        totals, missed = Counter(expected), Counter(expected[n] for n in self.misclassified)
        return {each: (total - missed[each]) / total for each, total in sorted(totals.items())}

    @property
    def misclassified(self) -> tuple[int, ...]:
        """The places in `samples` of those that missed their true class, or scored NaN."""
        if self.expected_classes is None or self.scores is None:
            return ()
        is_wrong = np.not_equal(self.classes, self.expected_classes) | _has_nan(self.scores)
        return tuple(np.flatnonzero(is_wrong).tolist())

    def __repr__(self) -> str:
        count = len(self.samples)
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return f"<Evaluation of {count:,} sample{'s' * (count != 1)}{accuracy}>"


@dataclass(frozen=True)
class Scoring:
    """How to judge the outputs of some samples. It is made first, so that mistakes show early."""

    ports: tuple[Port, ...]
    samples: Samples
    scored: int | None
    """The output that has a score for each class."""
    labels: tuple[str, ...]
    true_classes: Sequence[int] | None = None
    expected: Samples | None = None

    @classmethod
    def of(
        cls,
        ports: tuple[Port, ...],
        samples: Samples,
        labels: StrPath | Sequence[str] | None,
        expect: Data | Sequence[int] | None,
        preprocessing: Preprocessing,
    ) -> "Scoring":
        scored = next((n for n, each in enumerate(ports) if _is_vector(each)), None)
        count = 0 if scored is None else ports[scored].tensor.size
        if labels is None and scored is not None:
            labels = samples.labels.get(ports[scored].tensor.name)
        scoring = cls(ports, samples, scored, _labels(labels, count, ports))
        if expect is None:
            return scoring
        known = Classes(count, scoring.labels)
        if count and (classes := expected_classes(expect, known, samples)) is not None:
            return replace(scoring, true_classes=classes)
        whole = expected_outputs(cast(Data, expect), ports, samples, preprocessing, real=True)
        rows = scoring._scores(whole.arrays)
        is_true = rows is not None and are_true_classes(cast(Data, expect), rows)
        classes = rows.argmax(axis=1).tolist() if rows is not None and is_true else None
        return replace(scoring, true_classes=classes, expected=whole)

    def require_state_chosen(self, plan: Plan, settings: Settings) -> None:
        is_sequence = plan.recurrent_state and self.samples.has_sequences
        if self.true_classes is not None and is_sequence and settings.state is None:
            raise UsageError(
                "This model keeps state, so each sample's class would depend on those before it.",
                "Add --state reset if the samples are separate, or --state keep for a sequence.",
            )

    def evaluation(
        self, outputs: tuple[Array, ...], layers: Mapping[str, Array], on: Where
    ) -> Evaluation:
        real = tuple(map(_real, outputs, (port.tensor for port in self.ports)))
        scores, agreement, differences = self._scores(real), None, None
        if self.expected:
            differences = tuple(map(_largest_difference, real, self.expected.arrays))
            if self.true_classes is None:
                agreement = agreement_of(scores, self._scores(self.expected.arrays))
        names = _sample_names(self.samples)
        if scores is not None and (has_nan := _has_nan(scores)).any():
            _log.warning(
                f"The scores of {has_nan.sum():,} of {len(names):,} samples have a NaN, so no "
                f"class of theirs counts as right. The first is {names[has_nan.argmax()]}."
            )
        return Evaluation(
            samples=names,
            outputs=outputs,
            real_outputs=real,
            scores=scores,
            labels=self.labels,
            expected_classes=None if self.true_classes is None else tuple(self.true_classes),
            agreement=agreement,
            largest_differences=differences,
            layers=layers,
            on=on,
        )

    def _scores(self, outputs: Sequence[Array]) -> Array | None:
        if self.scored is None:
            return None
        return outputs[self.scored].reshape(-1, self.ports[self.scored].tensor.size)


def agreement_of(first: Array | None, second: Array | None) -> float | None:
    """The share of samples to which two sets of scores give the same class."""
    if first is None or second is None:
        return None
    is_same = first.argmax(axis=1) == second.argmax(axis=1)
    return float(np.mean(is_same & ~_has_nan(first) & ~_has_nan(second)))


def _has_nan(scores: Array) -> Array:
    """For each sample. `argmax` would take a NaN for the highest score."""
    return np.asarray(np.isnan(scores).any(axis=1))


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
    return class_names(labels, count)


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
