"""Reads and writes NumPy files of samples, and fits arrays to a model's tensors."""

import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mcutool.errors import InputError
from mcutool.graph import Array, Shape, Tensor


@dataclass(frozen=True)
class Samples:
    """Values for some tensors: an array each, whose first axis counts the samples."""

    arrays: tuple[Array, ...]
    is_single: bool = False
    """Whether this is one sample that was given without that axis."""

    def __len__(self) -> int:
        return len(self.arrays[0]) if self.arrays else 1

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        return tuple(array[index] for array in self.arrays)


def read_samples(paths: Sequence[Path], tensors: Sequence[Tensor], prefix: str) -> Samples:
    """Each .npz holds every tensor. So does each run of .npy files, one for each tensor."""
    parts: list[Samples] = []
    loose: list[Array] = []
    for path in paths:
        content = _load(path)
        if isinstance(content, dict):
            parts.append(fit_samples(by_name(content, tensors, prefix, repr(str(path))), tensors))
            continue
        loose.append(content)
        if len(loose) >= len(tensors):
            parts.append(fit_samples(loose, tensors))
            loose = []
    if loose or not parts:
        raise InputError(
            f"The model has {len(tensors)} {prefix}puts, and the files do not cover them.",
            f"Give a .npy file for each, or a .npz file with the keys {prefix}0, {prefix}1, ...",
        )
    arrays = tuple(map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))
    return Samples(arrays, len(parts) == 1 and parts[0].is_single)


def npz_bytes(arrays: Sequence[Array], prefix: str) -> bytes:
    """Samples of unequal shapes are padded with zeros, and their shapes go under KEY_shape."""
    named = {f"{prefix}{index}": array for index, array in enumerate(arrays)}
    for key, ragged in [item for item in named.items() if item[1].dtype == object]:
        shapes = named[f"{key}_shape"] = np.array([each.shape for each in ragged], np.int32)
        paddings = ([(0, n) for n in spare] for spare in shapes.max(axis=0) - shapes)
        named[key] = np.stack([np.pad(a, p) for a, p in zip(ragged, paddings, strict=True)])
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **named)
    return file.getvalue()


def inputs_npz_bytes(arrays: Sequence[Array], tensors: Sequence[Tensor]) -> bytes:
    """A file that `read_samples` takes back, even if the inputs' names look like positions."""
    keys, names = [f"in{index}" for index in range(len(tensors))], [t.name for t in tensors]
    if sorted(names) == sorted(keys):
        arrays = [arrays[names.index(key)] for key in keys]
    return npz_bytes(arrays, "in")


def _load(path: Path) -> Array | dict[str, Array]:
    remedy = "Give a .npz or .npy file of numbers, as numpy.savez or numpy.save writes it."
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            return content if isinstance(content, np.ndarray) else dict(content)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.", remedy) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{str(path)!r} is not a whole NumPy file of numbers.", remedy) from error


def by_name(
    arrays: Mapping[str, ArrayLike], tensors: Sequence[Tensor], prefix: str, source: str
) -> list[ArrayLike]:
    """Finds each tensor under its position, such as in0, or under its own name."""
    names = [tensor.name for tensor in tensors]
    # A model whose own names look like positions would make those ambiguous, so names come first.
    if len(set(names)) == len(names) and all(name in arrays for name in names):
        return [arrays[name] for name in names]
    if len(tensors) == len(arrays) == 1:
        return list(arrays.values())
    found = []
    for index, name in enumerate(names):
        key = f"{prefix}{index}" if f"{prefix}{index}" in arrays or names.count(name) > 1 else name
        if key not in arrays:
            raise InputError(
                f"There is nothing for {name!r} in {source}, whose keys are {list(arrays)}.",
                f"Store it under the key '{prefix}{index}' or {name!r}.",
            )
        found.append(arrays[key])
    return found


def fit_samples(values: Sequence[ArrayLike], tensors: Sequence[Tensor]) -> Samples:
    if len(values) != len(tensors):
        raise InputError(
            f"There are {len(values)} arrays for {len(tensors)} tensors.",
            f"Give one for each of {[tensor.name for tensor in tensors]}.",
        )
    given = [_convert(np.asarray(v), tensor) for v, tensor in zip(values, tensors, strict=True)]
    arrays = tuple(map(_stack, given, tensors))
    counts = [len(array) for array in arrays]
    if len(set(counts)) > 1 or 0 in counts:
        raise InputError(
            f"The arrays hold {counts} samples.", "Give each the same number, and at least one."
        )
    is_single = all(
        a.ndim <= t.rank and a.size == t.size for a, t in zip(given, tensors, strict=True)
    )
    return Samples(arrays, is_single)


def _essential(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if extent != 1)


def _stack(array: Array, tensor: Tensor) -> Array:
    """Axes of size 1 may be left out or added, and a sample may be flat. Nothing is transposed."""
    accepted = _essential(tensor.shape), _essential((tensor.size,))
    if _essential(array.shape) in accepted:
        return array.reshape(1, *tensor.shape)
    if array.ndim and _essential(array.shape[1:]) in accepted:
        return array.reshape(len(array), *tensor.shape)
    raise InputError(
        f"{tensor.name!r} has the shape {list(tensor.shape)}, but was given {list(array.shape)}.",
        "Give one sample of that shape, or several along an extra first axis."
        + (" --shape chooses the sizes that the model leaves open." if tensor.open_axes else ""),
    )


def _convert(array: Array, tensor: Tensor) -> Array:
    wanted = tensor.dtype.numpy
    if array.dtype.kind in ("biuf" if tensor.dtype.is_float else "biu"):
        with np.errstate(over="ignore"):
            converted = array.astype(wanted)
        if tensor.dtype.is_float or np.array_equal(converted, array):
            return converted
    remedy = f"Convert the values to {tensor.dtype}."
    if tensor.quantization and not tensor.dtype.is_float:
        scale, zero_point = tensor.quantization.scales[0], tensor.quantization.zero_points[0]
        remedy = f"Quantise real values as round(real / {scale:.9g}) + ({zero_point}), in {wanted}."
    raise InputError(
        f"{tensor.name!r} is {tensor.dtype}, which cannot hold the given {array.dtype} values.",
        remedy,
    )
