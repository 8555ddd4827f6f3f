"""Reads and writes NumPy files and raw bytes."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, Tensor
from mcutool.options.preprocessing import Preprocessing
from mcutool.samples.notes import Notes
from mcutool.support import limits
from mcutool.support.errors import InputError

_T = TypeVar("_T")
TARGET_KEYS = ("y", "labels")
"""Where a .npz file has what its samples should give. The first that it has counts."""

_LONGEST_KEY = 1000
# NumPy reserves room for the shape that a header claims before it finds the data missing.
_NOT_WHOLE = (ValueError, EOFError, MemoryError, OverflowError, zipfile.BadZipFile, zlib.error)
_TRAINING_KEYS = {"in": "x", "out": "y"}


def as_array(values: ArrayLike, source: str) -> Array:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"The rows of {source} differ in length.", "Give every sample the same shape."
        ) from error


def read_numpy(path: Path) -> Array | dict[str, Array]:
    limits.SAMPLE_BYTES.check(path.stat().st_size, repr(str(path)))
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content
            # zipfile unpacks no more than a member declares.
            unpacked = sum(member.file_size for member in content.zip.infolist())
            limits.SAMPLE_BYTES.check(unpacked, f"Unpacked, {str(path)!r}")
            # A member that is no .npy file comes as bytes.
            return {key: np.asarray(member) for key, member in content.items()}
    except (*_NOT_WHOLE, RuntimeError) as error:  # The last is zipfile's, as for a password.
        raise InputError(
            f"{str(path)!r} is not a whole NumPy file of numbers.",
            "Give a .npz or .npy file of numbers, as numpy.savez or numpy.save writes it.",
        ) from error


def read_raw(path: Path, tensor: Tensor, options: Preprocessing, notes: Notes) -> Array:
    limits.SAMPLE_BYTES.check(path.stat().st_size, repr(str(path)))
    dtype = np.dtype(options.raw_type or tensor.dtype.numpy)
    content, size = path.read_bytes(), tensor.size * dtype.itemsize
    if not (content and size) or len(content) % size:
        raise InputError(
            f"{str(path)!r} has {len(content):,} bytes, "
            f"and {tensor.name!r} takes {size:,} as {dtype}{list(tensor.shape)}.",
            "Give whole samples with no header, or name their type with --raw-type.",
        )
    count = len(content) // size
    if not options.raw_type and dtype.itemsize < 4 and _could_be_floats(content, tensor):
        raise InputError(
            f"{str(path)!r} could be {count:,} samples of {dtype}, or fewer of float32.",
            f"Add --raw-type {dtype} or --raw-type float32.",
        )
    notes.say(
        f"{tensor.name!r}: raw bytes are read as little-endian {dtype} (--raw-type), "
        f"which makes {count:,} {'sample' if count == 1 else 'samples'} a file."
    )
    array = np.frombuffer(content, dtype.newbyteorder("<"))
    return array.reshape(tensor.shape if count == 1 else (count, *tensor.shape))


def _could_be_floats(content: bytes, tensor: Tensor) -> bool:
    """Other bytes, seen as floats, soon give one of an absurd size."""
    if len(content) % (4 * tensor.size):
        return False
    sizes = np.abs(np.frombuffer(content, "<f4"))
    return bool(sizes.any() and ((sizes == 0) | ((sizes > 1e-12) & (sizes < 1e6))).all())


def npz_bytes(arrays: Sequence[Array], prefix: str) -> bytes:
    return named_npz_bytes({f"{prefix}{index}": array for index, array in enumerate(arrays)})


def named_npz_bytes(arrays: Mapping[str, Array]) -> bytes:
    """Samples of unequal shapes are padded with zeros, and their shapes go under KEY_shape."""
    named = list(arrays.items())
    for place, (key, ragged) in enumerate(arrays.items()):
        if ragged.dtype == object:
            shapes = np.array([each.shape for each in ragged], np.int32)
            paddings = ([(0, n) for n in spare] for spare in shapes.max(axis=0) - shapes)
            padded = [np.pad(a, p) for a, p in zip(ragged, paddings, strict=True)]
            named[place] = key, np.stack(padded)
            named.append((f"{key}_shape", shapes))
    file = io.BytesIO()
    # numpy.savez would take a tensor named "file" for its own argument.
    with zipfile.ZipFile(file, "w") as archive:
        for key, (_, array) in zip(safe_keys(name for name, _ in named), named, strict=True):
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return file.getvalue()


def safe_keys(names: Iterable[str]) -> list[str]:
    """Distinct keys, as near to the names as an archive that may be unpacked allows."""
    keys: dict[str, None] = {}
    for name in names:
        plain = "".join(c if c.isprintable() and c != "\\" else "_" for c in name[:_LONGEST_KEY])
        parts = re.sub(r"^(\w):|\.(?=npy$)", r"\1_", plain).split("/")
        key = stem = "/".join(part if part.strip(". ") else "_" for part in parts)
        repeat = 1
        while key in keys:
            repeat += 1
            key = f"{stem}#{repeat}"
        keys[key] = None
    return list(keys)


def inputs_npz_bytes(arrays: Sequence[Array], tensors: Sequence[Tensor]) -> bytes:
    """A file that reads back as these inputs, even if the inputs' names look like positions."""
    keys, names = [f"in{index}" for index in range(len(tensors))], [t.name for t in tensors]
    if sorted(names) == sorted(keys):
        arrays = [arrays[names.index(key)] for key in keys]
    return npz_bytes(arrays, "in")


def by_name(
    arrays: Mapping[str, _T], tensors: Sequence[Tensor], prefix: str, source: str
) -> list[_T]:
    """Finds each tensor under its position, such as in0, or under its own name."""
    names = [tensor.name for tensor in tensors]
    # A model whose own names look like positions would make those ambiguous, so names come first.
    if len(set(names)) == len(names) and all(name in arrays for name in names):
        return [arrays[name] for name in names]
    if len(tensors) == len(arrays) == 1:
        return list(arrays.values())
    alias = _TRAINING_KEYS[prefix]
    if len(tensors) == 1 and alias in arrays and f"{prefix}0" not in arrays:
        return [arrays[alias]]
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


def stack_samples(arrays: Sequence[Array]) -> Array:
    """An array of objects, if their shapes differ."""
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    return np.fromiter(arrays, object)
