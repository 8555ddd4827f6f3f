"""Gathers samples from files or arrays."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, Tensor
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.samples.arrays import by_name, read_numpy, read_raw
from mcutool.samples.files import FileKind, kind_of, list_files, reading, require_same_names
from mcutool.samples.metadata import with_model_defaults
from mcutool.samples.notes import Notes
from mcutool.samples.recordings import Hop, Windows, windows_by_columns
from mcutool.samples.remembered import Preparation, Remembered
from mcutool.samples.shapes import holds_samples, picture_layouts, stack
from mcutool.samples.tables import read_table
from mcutool.samples.values import Converter
from mcutool.support.errors import InputError


@dataclass(frozen=True)
class Samples:
    """Values for some tensors: an array each, whose first axis counts the samples."""

    arrays: tuple[Array, ...]
    is_single: bool = False
    """Whether this is one sample that was given without that axis."""
    sources: tuple[Path, ...] = ()
    """The file of each sample, if they came from files."""
    starts: frozenset[int] = frozenset({0})
    """The samples that start from fresh state: the first of each file."""
    count_without_arrays: int = 1
    """How often a model that has no inputs runs."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of the classes that the model remembers, by the name of its output."""
    spans: tuple[range, ...] = ()
    """If they were cut from logs, the rows of each, counted through all the logs in turn."""
    rows: int = 0
    """How many those logs have."""
    is_recording: bool = False
    """Whether each file was one log or sound, so that one class may stand for all its samples."""

    def __len__(self) -> int:
        return len(self.arrays[0]) if self.arrays else self.count_without_arrays

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        return tuple(array[index] for array in self.arrays)

    def as_given(self, results: Array) -> Array:
        """Without the axis of samples, if these came without it."""
        return results[0, ...] if self.is_single else results


class Reader:
    """Reads values for `tensors`, which a .npz file may key as PREFIX0, PREFIX1 and so on."""

    def __init__(
        self,
        tensors: Sequence[Tensor],
        prefix: str = "in",
        options: Preprocessing = AUTOMATIC,
        metadata: Mapping[str, bytes] | None = None,
        hop: Hop | None = None,
    ) -> None:
        self._hop = hop
        self._tensors = tensors
        self._prefix = prefix
        self._notes = Notes()
        self._converters = []
        self._rates: dict[Converter, tuple[int, str]] = {}
        self._headings: dict[Converter, tuple[list[str], str]] = {}
        self.remembered = Remembered.of(metadata or {})
        defaults = with_model_defaults(options, metadata or {}, tensors)
        for tensor, own in zip(tensors, defaults, strict=True):
            is_picture = prefix == "in" and (len(tensors) == 1 or bool(picture_layouts(tensor)))
            expects_pixels = is_picture and options.scales_pixels
            known = self.remembered.inputs.get(tensor.name, Preparation())
            own = known.overridden_by(options if known.options.scales_pixels else own)
            converter = Converter(tensor, own, self._notes, expects_pixels, known.whole_numbers)
            self._converters.append(converter)
            if known.headings:
                self._headings[converter] = list(known.headings), "the model's own table"

    def preparations(self) -> dict[str, Preparation]:
        """How the samples so far were read, for each tensor."""
        found = {}
        for each in self._converters:
            rate, _ = self._rates.get(each, (each.options.sample_rate, ""))
            peak = each.options.audio_peak or (1 if rate and each.tensor.dtype.is_float else None)
            options = replace(each.options, audio_peak=peak)
            headings, _ = self._headings.get(each, ([], ""))
            found[each.tensor.name] = Preparation(options, rate, each.whole_numbers, (*headings,))
        return found

    def from_files(self, paths: Sequence[Path], besides: Sequence[Path] = ()) -> Samples:
        """Each .npz holds every tensor. Other files hold one, so each tensor needs its own."""
        count, prefix = len(self._tensors), self._prefix
        listed = {path: list_files([path], self._notes, besides) for path in paths}
        loose = [p for p in paths if any(file.suffix.lower() != ".npz" for file in listed[p])]
        if not paths or (count > 1 and len(loose) not in (0, count)):
            raise InputError(
                f"The model has {count} {prefix}puts, and the files do not cover them once each.",
                f"Give a file or a folder for each, or .npz files with the keys {prefix}0, ...",
            )
        parts = []
        for place, path in enumerate(paths):
            if count < 2 or path not in loose:
                parts += [self._from_file(file) for file in listed[path]]
            elif place == paths.index(loose[0]):
                for other in loose[1:] if any(map(Path.is_dir, loose)) else ():
                    require_same_names(listed[path], listed[other])
                parts += [
                    _side_by_side(list(map(self._from_file, files, self._converters)))
                    for files in zip(*(listed[each] for each in self._by_name(loose)), strict=True)
                ]
        return Samples(
            tuple(map(np.concatenate, zip(*(part.arrays for part in parts), strict=True))),
            is_single=len(parts) == 1 and parts[0].is_single and not paths[0].is_dir(),
            sources=tuple(path for part in parts for path in part.sources),
            starts=frozenset(itertools.accumulate(map(len, parts[:-1]), initial=0)),
            spans=_spans_in_turn(parts),
            rows=sum(part.rows for part in parts),
            is_recording=all(part.is_recording for part in parts),
        )

    def from_mapping(self, arrays: Mapping[str, ArrayLike], source: str = "the mapping") -> Samples:
        return self.from_arrays(by_name(arrays, self._tensors, self._prefix, source), source)

    def from_arrays(self, values: Sequence[ArrayLike], source: str = "the array") -> Samples:
        if len(values) != len(self._tensors):
            raise InputError(
                f"There are {len(values)} arrays for {len(self._tensors)} tensors.",
                f"Give one for each of {[tensor.name for tensor in self._tensors]}.",
            )
        pairs = zip(values, self._converters, strict=True)
        return _side_by_side([self._array(np.asarray(v), each, source) for v, each in pairs])

    def convert(self, array: Array, converter: Converter, source: str) -> Array:
        return converter.numbers(array, source)

    def _by_name(self, paths: Sequence[Path]) -> Sequence[Path]:
        """A file or folder that is named as a tensor, or as its position, is for that tensor."""
        stems = [path.stem for path in paths]
        positions = [f"{self._prefix}{index}" for index in range(len(paths))]
        for keys in ([tensor.name for tensor in self._tensors], positions):
            named = {key: paths[stems.index(key)] for key in keys if stems.count(key) == 1}
            if named and len(set(keys)) == len(keys):
                others = (path for path in paths if path not in named.values())
                return [named.get(key) or next(others) for key in keys]
        return paths

    def _from_file(self, path: Path, converter: Converter | None = None) -> Samples:
        """For one tensor, or else for all."""
        source = repr(str(path))
        with reading(path):
            content = read_numpy(path) if kind_of(path) is FileKind.NUMPY else None
            if not isinstance(content, dict):
                if not self._converters:
                    raise InputError("The model has no inputs.", f"Leave out {source}.")
                samples = self._read(path, content, converter or self._converters[0])
            elif converter:
                (values,) = by_name(content, [converter.tensor], self._prefix, source)
                samples = self._array(np.asarray(values), converter, source)
            else:
                samples = self.from_mapping(content, source)
        return replace(samples, sources=(path,) * len(samples))

    def _read(self, path: Path, content: Array | None, converter: Converter) -> Samples:
        tensor = converter.tensor
        source, arguments = repr(str(path)), (path, tensor, converter.options, self._notes)
        windows = windows_by_columns(tensor, converter.options, self._hop)
        # Images and sounds each bring in a library that most runs do not need.
        match kind_of(path):
            case FileKind.IMAGE:
                from mcutool.samples.images import read_image

                array = converter.pixels(read_image(*arguments), source)
            case FileKind.AUDIO:
                from mcutool.samples.audio import read_audio

                sound, rate = read_audio(*arguments, windows)
                first, where = self._rates.setdefault(converter, (rate, source))
                if rate != first:
                    raise InputError(
                        f"{source} is at {rate:,} Hz, and {where} at {first:,} Hz.",
                        "Give the rate that the model was trained on, as in --sample-rate 16000.",
                    )
                array = converter.real(sound, source)
            case FileKind.TABLE:
                is_input = self._prefix == "in"
                logs = {n: each for n, each in windows.items() if is_input and each.suits_a_log}
                rows = self._in_first_order(*read_table(*arguments, logs), converter, source)
                if log := logs.get(rows.shape[1]):
                    return self._cut(rows, log, converter, source)
                shape = tensor.shape if rows.size == tensor.size else (-1, *tensor.shape)
                return self._fit(rows.reshape(shape), converter, source)
            case _:
                array = read_raw(*arguments) if content is None else content
                return self._array(array, converter, source)
        stacked, is_sound = stack(array, tensor, source), kind_of(path) is FileKind.AUDIO
        return Samples((stacked,), array.shape == tensor.shape, is_recording=is_sound)

    def _in_first_order(
        self, rows: Array, headings: list[str], converter: Converter, source: str
    ) -> Array:
        """A table's columns, in the order of the first table that had headings."""
        if not headings:
            return rows
        first, where = self._headings.setdefault(converter, (headings, source))
        if headings == first:
            return rows
        if sorted(headings) != sorted(set(first)) or len(headings) != len(first):
            raise InputError(
                f"{source} has the columns {headings[:8]}, and {where} has {first[:8]}.",
                "Give them the same headings, or take columns by number, as in --columns 1-3.",
            )
        return rows[:, [headings.index(heading) for heading in first]]

    def _array(self, array: Array, converter: Converter, source: str) -> Samples:
        """An array is a recording only where windows were asked for, and it is not samples."""
        if array.ndim in (1, 2) and not holds_samples(array, converter.tensor):
            rows = array[:, None] if array.ndim == 1 else array
            windows = windows_by_columns(converter.tensor, converter.options, self._hop)
            if (log := windows.get(rows.shape[1])) and log.is_asked_for:
                return self._cut(rows, log, converter, source)
        return self._fit(array, converter, source)

    def _cut(self, rows: Array, log: Windows, converter: Converter, source: str) -> Samples:
        windows, spans = log.cut(rows, source), log.spans(len(rows))
        if len(rows) > log.length:
            self._notes.say(
                f"A log is cut into windows of {log.seen:,} rows, one every {log.step:,} "
                f"({'--hop' if self._hop else '--window-step'})."
            )
        if spans[-1].stop < len(rows):
            spare = len(rows) - spans[-1].stop
            self._notes.say(
                f"The last {spare:,} rows of {source} fill no window, and are left out."
            )
        samples = self._fit(windows[0] if len(windows) == 1 else windows, converter, source)
        return replace(samples, spans=spans, rows=len(rows), is_recording=True)

    def _fit(self, array: Array, converter: Converter, source: str) -> Samples:
        tensor = converter.tensor
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"{tensor.name!r} is {tensor.dtype}, "
                f"which cannot hold the given {array.dtype} values in {source}.",
                "Give numbers.",
            )
        converted = self.convert(stack(array, tensor, source), converter, source)
        is_single = array.ndim <= tensor.rank and array.size == tensor.size
        return _side_by_side([Samples((converted,), is_single)])


def _side_by_side(parts: Sequence[Samples]) -> Samples:
    counts = [len(part) for part in parts]
    if len(set(counts)) > 1 or 0 in counts:
        raise InputError(
            f"The arrays hold {counts} samples.", "Give each the same number, and at least one."
        )
    arrays = tuple(array for part in parts for array in part.arrays)
    first = parts[0] if parts else Samples(())
    return replace(first, arrays=arrays, is_single=all(part.is_single for part in parts))


def _spans_in_turn(parts: Sequence[Samples]) -> tuple[range, ...]:
    if not all(part.spans for part in parts):
        return ()
    offsets = itertools.accumulate((part.rows for part in parts), initial=0)
    pairs = zip(parts, offsets, strict=False)
    return tuple(range(n + s.start, n + s.stop) for part, n in pairs for s in part.spans)
