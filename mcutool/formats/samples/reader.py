"""Gathers samples from files or arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mcutool.errors import InputError
from mcutool.formats.samples.arrays import by_name, read_numpy, read_raw
from mcutool.formats.samples.files import Kind, kind_of, list_files, reading
from mcutool.formats.samples.notes import Notes
from mcutool.formats.samples.shapes import stack
from mcutool.formats.samples.values import Converter
from mcutool.graph import Array, Tensor
from mcutool.preprocessing import AUTOMATIC, Preprocessing


@dataclass(frozen=True)
class Samples:
    """Values for some tensors: an array each, whose first axis counts the samples."""

    arrays: tuple[Array, ...]
    is_single: bool = False
    """Whether this is one sample that was given without that axis."""
    sources: tuple[Path, ...] = ()
    """The file of each sample, if they came from files."""

    def __len__(self) -> int:
        return len(self.arrays[0]) if self.arrays else 1

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        return tuple(array[index] for array in self.arrays)


class Reader:
    """Reads values for `tensors`, which a .npz file may key as PREFIX0, PREFIX1 and so on."""

    def __init__(
        self, tensors: Sequence[Tensor], prefix: str = "in", options: Preprocessing = AUTOMATIC
    ) -> None:
        self._tensors = tensors
        self._prefix = prefix
        self._options = options
        self._notes = Notes()
        self._converter = Converter(options, self._notes)

    def from_files(self, paths: Sequence[Path], besides: Sequence[Path] = ()) -> Samples:
        """Each .npz holds every tensor. So does each run of other files, one for each tensor."""
        tensors, prefix = self._tensors, self._prefix
        if len(tensors) > 1 and len(paths) == len(tensors) and all(map(Path.is_dir, paths)):
            folders = [list_files([path], self._notes, besides) for path in paths]
            if all(file.suffix.lower() != ".npz" for files in folders for file in files):
                apart = [Reader([tensor], prefix, self._options) for tensor in tensors]
                return _side_by_side(list(map(Reader.from_files, apart, folders)))
        parts: list[Samples] = []
        loose: list[Samples] = []
        for path in list_files(paths, self._notes, besides):
            with reading(path):
                content = read_numpy(path) if kind_of(path) is Kind.NUMPY else None
                if isinstance(content, dict):
                    parts.append(_from(path, self.from_mapping(content, repr(str(path)))))
                elif tensors:
                    loose.append(_from(path, self._read(path, content, tensors[len(loose)])))
            if loose and len(loose) == len(tensors):
                parts.append(_side_by_side(loose))
                loose = []
        if loose or not parts:
            raise InputError(
                f"The model has {len(tensors)} {prefix}puts, and the files do not cover them.",
                f"Give a file for each, or a .npz file with the keys {prefix}0, {prefix}1, ...",
            )
        arrays = tuple(map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))
        is_single = len(parts) == 1 and parts[0].is_single and not paths[0].is_dir()
        return Samples(arrays, is_single, tuple(path for part in parts for path in part.sources))

    def from_mapping(self, arrays: Mapping[str, ArrayLike], source: str = "the mapping") -> Samples:
        return self.from_arrays(by_name(arrays, self._tensors, self._prefix, source), source)

    def from_arrays(self, values: Sequence[ArrayLike], source: str = "the array") -> Samples:
        if len(values) != len(self._tensors):
            raise InputError(
                f"There are {len(values)} arrays for {len(self._tensors)} tensors.",
                f"Give one for each of {[tensor.name for tensor in self._tensors]}.",
            )
        pairs = zip(values, self._tensors, strict=True)
        return _side_by_side([self._fit(np.asarray(v), tensor, source) for v, tensor in pairs])

    def convert(self, array: Array, tensor: Tensor, source: str) -> Array:
        return self._converter.numbers(array, tensor, source)

    def _read(self, path: Path, content: Array | None, tensor: Tensor) -> Samples:
        # Each of these readers brings in a library that most runs do not need.
        source, arguments = repr(str(path)), (path, tensor, self._options, self._notes)
        match kind_of(path):
            case Kind.IMAGE:
                from mcutool.formats.samples.images import read_image

                array = self._converter.pixels(read_image(*arguments), tensor, source)
            case Kind.AUDIO:
                from mcutool.formats.samples.audio import read_audio

                array = self._converter.real(read_audio(*arguments), tensor, source)
            case Kind.TABLE:
                from mcutool.formats.samples.tables import read_table

                return self._fit(read_table(*arguments), tensor, source)
            case _:
                array = read_raw(*arguments) if content is None else content
                return self._fit(array, tensor, source)
        return Samples((stack(array, tensor, source),), array.shape == tensor.shape)

    def _fit(self, array: Array, tensor: Tensor, source: str) -> Samples:
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"{tensor.name!r} is {tensor.dtype}, "
                f"which cannot hold the given {array.dtype} values in {source}.",
                "Give numbers.",
            )
        converted = self.convert(stack(array, tensor, source), tensor, source)
        return Samples((converted,), array.ndim <= tensor.rank and array.size == tensor.size)


def _from(path: Path, samples: Samples) -> Samples:
    return replace(samples, sources=(path,) * len(samples))


def _side_by_side(parts: Sequence[Samples]) -> Samples:
    counts = [len(part) for part in parts]
    if len(set(counts)) > 1 or 0 in counts:
        raise InputError(
            f"The arrays hold {counts} samples.", "Give each the same number, and at least one."
        )
    arrays = tuple(array for part in parts for array in part.arrays)
    return Samples(arrays, all(part.is_single for part in parts), parts[0].sources if parts else ())
