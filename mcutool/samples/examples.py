"""Samples, each with the output that the model should learn to give for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, Tensor
from mcutool.options.preprocessing import Preprocessing
from mcutool.samples.arrays import TARGET_KEYS, as_array, read_numpy
from mcutool.samples.collection import Samples
from mcutool.samples.files import reading
from mcutool.samples.reader import Reader
from mcutool.samples.shapes import essential
from mcutool.samples.values import dequantize, is_one_hot
from mcutool.support.errors import InputError
from mcutool.support.outputs import StrPath

Labelled = StrPath | Mapping[str, ArrayLike]
"""A .npz file or a mapping, with the samples as `x` and their labels or outputs as `y`."""

_SHARE_SLACK = 0.02
"""How far from 1 the shares of the classes may sum, as they do once they are quantised."""


@dataclass(frozen=True)
class Examples:
    source: str
    samples: Samples
    targets: Array
    """Real values, by sample, row and class. A class number has become a one-hot row."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def is_one_hot(self) -> bool:
        return is_one_hot(self.targets)

    def accuracy(self, outputs: Array) -> float | None:
        """None unless the targets are classes."""
        if not self.is_one_hot:
            return None
        found = outputs.reshape(self.targets.shape).argmax(axis=-1)
        return float(np.mean(found == self.targets.argmax(axis=-1)))

    def require_shares(self) -> None:
        """Cross-entropy means nothing for other targets."""
        is_off = np.abs(self.targets.sum(axis=-1, keepdims=True) - 1) > _SHARE_SLACK
        if (place := _first(is_off | (self.targets < 0))) is not None:
            raise InputError(
                f"Cross-entropy needs classes, and 'y' of sample {place} in {self.source} is not "
                "a class number, a one-hot row or shares that sum to 1.",
                "Give such labels, or use --loss mse.",
            )


def read_examples(
    data: Labelled,
    inputs: Sequence[Tensor],
    output: Tensor,
    preprocessing: Preprocessing,
    metadata: Mapping[str, bytes] | None = None,
) -> Examples:
    source, arrays = _arrays_in(data)
    key = next((key for key in TARGET_KEYS if key in arrays), None)
    if key is None or len(arrays) < 2:
        raise InputError(
            f"There is no {'x' if key else 'y'!r} in {source}, whose keys are {list(arrays)}.",
            "Store the samples under the key 'x', and their labels under 'y'.",
        )
    labels = arrays.pop(key)
    samples = Reader(inputs, "in", preprocessing, metadata).from_mapping(arrays, source)
    for tensor, values in zip(inputs, samples.arrays, strict=True):
        _require_finite(values, f"{tensor.name!r} in {source}")
    targets = _targets(labels, len(samples), output, f"{key!r} in {source}")
    return Examples(source, samples, targets)


def _arrays_in(data: Labelled) -> tuple[str, dict[str, Array]]:
    if isinstance(data, Mapping):
        return "the mapping", {key: as_array(value, repr(key)) for key, value in data.items()}
    path = Path(data)
    with reading(path):
        content = read_numpy(path)
    if not isinstance(content, dict):
        raise InputError(
            f"{str(path)!r} holds one array, and training needs samples and labels.",
            "Save both in one file, with numpy.savez(FILE, x=samples, y=labels).",
        )
    return repr(str(path)), content


def _targets(labels: Array, count: int, output: Tensor, name: str) -> Array:
    if labels.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {labels.dtype} values.", "Give each class as its number.")
    classes = _class_count(output)
    whole, numbered = essential(output.shape), essential(output.shape)[:-1]
    # One sample needs no axis that counts it.
    each = essential(labels.shape if count == 1 else labels.shape[1:])
    if count > 1 and labels.shape[:1] != (count,):
        raise InputError(
            f"{name} has the shape {list(labels.shape)}, and there are {count:,} samples.",
            "Give one label for each sample, along the first axis.",
        )
    _require_finite(labels.reshape(count, -1), name)
    if each in (whole, essential((output.size,))):
        rows = labels.reshape(count, -1, classes)
        if rows.dtype == output.dtype.numpy and not is_one_hot(rows):
            rows = dequantize(rows.reshape(count, *output.shape), output).reshape(rows.shape)
        with np.errstate(over="ignore"):
            return _require_finite(rows.astype(np.float32), name)
    if each == numbered:
        return _one_hot(labels.reshape(count, -1), output, name)
    raise InputError(
        f"{name} has the shape {list(labels.shape)}, "
        f"which does not match the output {output.name!r}, {output.describe()}.",
        f"Give whole outputs as {[count, *whole]}"
        + (f", or class numbers as {[count, *numbered]}." if classes > 1 else "."),
    )


def _class_count(output: Tensor) -> int:
    return (1, *essential(output.shape))[-1]


def _one_hot(numbers: Array, output: Tensor, name: str) -> Array:
    classes = np.arange(_class_count(output))
    rows: Array = numbers[..., np.newaxis] == classes
    is_stray = np.isin(numbers, classes, invert=True)
    if (place := _first(is_stray)) is not None:
        raise InputError(
            f"{name} is {numbers[is_stray][0]} for sample {place}, "
            f"and the output {output.name!r} has {len(classes)} classes.",
            f"Give whole numbers from 0 to {classes[-1]}.",
        )
    return rows.astype(np.float32)


def _require_finite(values: Array, name: str) -> Array:
    if (place := _first(~np.isfinite(values))) is not None:
        raise InputError(
            f"{name} has a NaN or an infinity in sample {place}.",
            "Replace it with a number, or leave the sample out.",
        )
    return values


def _first(flags: Array) -> int | None:
    """The first sample with any flag set."""
    return int(np.argwhere(flags)[0, 0]) if flags.any() else None
