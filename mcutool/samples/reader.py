"""Finds which of some files or arrays is for each of a model's tensors, and has it read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from mcutool.ir.graph import Tensor
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.samples.arrays import as_array, by_name, read_numpy
from mcutool.samples.collection import Samples, in_turn, side_by_side
from mcutool.samples.converter import Converter
from mcutool.samples.files import FileKind, kind_of, list_files, reading, require_same_names
from mcutool.samples.metadata import with_model_defaults
from mcutool.samples.notes import Notes
from mcutool.samples.recordings import Hop
from mcutool.samples.remembered import Preparation, Remembered
from mcutool.samples.shapes import picture_layouts
from mcutool.samples.tensor_reader import TensorReader
from mcutool.support.errors import InputError, UsageError


class Reader:
    """Reads values for `tensors`, which a .npz file may key as PREFIX0, PREFIX1 and so on."""

    def __init__(
        self,
        tensors: Sequence[Tensor],
        prefix: str = "in",
        options: Preprocessing = AUTOMATIC,
        metadata: Mapping[str, bytes] | None = None,
        hop: Hop | None = None,
        converting: type[Converter] = Converter,
    ) -> None:
        self._tensors, self._prefix, self._notes = tensors, prefix, Notes()
        self._readers = []
        cutting = "--hop" if hop else "--window-step" if options.window_step else None
        if cutting and options.audio_length not in (None, "split"):
            raise UsageError(
                f"{cutting} goes through a whole sound, and --audio-length "
                f"{options.audio_length} takes one window of it.",
                "Leave out one of the two.",
            )
        self.remembered = Remembered.of(metadata or {})
        is_input, defaults = prefix == "in", with_model_defaults(options, metadata or {}, tensors)
        for tensor, own in zip(tensors, defaults, strict=True):
            is_picture = is_input and (len(tensors) == 1 or bool(picture_layouts(tensor)))
            expects_pixels = is_picture and options.scales_pixels
            known = self.remembered.inputs.get(tensor.name, Preparation())
            own = known.overridden_by(options if known.options.scales_pixels else own)
            own = replace(own, audio_length=options.audio_length) if cutting else own
            converter = converting(tensor, own, self._notes, expects_pixels, known.whole_numbers)
            self._readers.append(
                TensorReader(converter, self._notes, hop, known.headings, is_input)
            )

    def preparations(self) -> dict[str, Preparation]:
        """How each tensor's samples are read: by the options, the model and the files so far."""
        return {each.tensor.name: each.preparation() for each in self._readers}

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
                    side_by_side(list(map(self._from_file, files, self._readers)))
                    for files in zip(*(listed[each] for each in self._by_name(loose)), strict=True)
                ]
        samples = in_turn(parts)
        return replace(samples, is_single=samples.is_single and not paths[0].is_dir())

    def from_mapping(self, arrays: Mapping[str, ArrayLike], source: str = "the mapping") -> Samples:
        return self.from_arrays(by_name(arrays, self._tensors, self._prefix, source), source)

    def from_arrays(self, values: Sequence[ArrayLike], source: str = "the array") -> Samples:
        if len(values) != len(self._tensors):
            raise InputError(
                f"There are {len(values)} arrays for {len(self._tensors)} tensors.",
                f"Give one for each of {[tensor.name for tensor in self._tensors]}.",
            )
        pairs = zip(self._readers, values, strict=True)
        return side_by_side([each.from_array(as_array(v, source), source) for each, v in pairs])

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

    def _from_file(self, path: Path, reader: TensorReader | None = None) -> Samples:
        """For the tensor of `reader`, or else for all."""
        with reading(path):
            samples = self._read(path, reader)
        return replace(samples, sources=(path,) * len(samples))

    def _read(self, path: Path, reader: TensorReader | None) -> Samples:
        source = repr(str(path))
        content = read_numpy(path) if kind_of(path) is FileKind.NUMPY else None
        if isinstance(content, dict):
            if reader is None:
                return self.from_mapping(content, source)
            (content,) = by_name(content, [reader.tensor], self._prefix, source)
        if not self._readers:
            raise InputError("The model has no inputs.", f"Leave out {source}.")
        reader = reader or self._readers[0]
        return reader.from_file(path) if content is None else reader.from_array(content, source)
