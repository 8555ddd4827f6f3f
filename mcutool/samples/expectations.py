"""What a caller expects of a model: a class for each sample, or whole outputs."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import Port
from mcutool.options.preprocessing import Preprocessing
from mcutool.samples.arrays import TARGET_KEYS, as_array, read_numpy
from mcutool.samples.classes import Classes
from mcutool.samples.collection import Samples
from mcutool.samples.converter import Converter, possible_meanings
from mcutool.samples.data import Data, paths_in, read_data
from mcutool.samples.files import FileKind, kind_of, reading, require_same_names
from mcutool.samples.reader import Reader
from mcutool.samples.values import dequantize, is_one_hot
from mcutool.support.errors import InputError, UsageError


class _RealOutputs(Converter):
    """Gives real values, unrounded, so that a difference from them is the true one."""

    def numbers(self, array: Array, source: str) -> Array:
        tensor = self.tensor
        if not (tensor.is_quantized and array.size) or is_one_hot(array.reshape(len(array), -1)):
            return array.astype(np.float64)
        possible = [each for each in possible_meanings(array, tensor) if each != "pixels"]
        if array.dtype == tensor.dtype.numpy or possible == ["quantized"]:
            return dequantize(array, tensor)
        if possible == ["real"]:
            return array.astype(np.float64)
        raise InputError(
            f"It is not clear whether the whole numbers in {source} are real or quantised.",
            f"Write real values with decimals, or save quantised ones as a {tensor.dtype} .npy.",
        )


def expected_outputs(
    data: Data, ports: Sequence[Port], samples: Samples, options: Preprocessing, *, real: bool
) -> Samples:
    """In real values, or in the model's own types."""
    if any(port.extents for port in ports):
        raise UsageError(
            "Expected outputs need fixed shapes, and this model's depend on data.",
            "Leave out --expect, and compare what `mcutool run` saves.",
        )
    values = None if options.values == "pixels" else options.values
    shared = Preprocessing(values=values, decimal=options.decimal, pixel_range=options.pixel_range)
    tensors = [port.tensor for port in ports]
    reader = Reader(tensors, "out", shared, converting=_RealOutputs if real else Converter)
    expected = read_data(data, reader)
    if len(expected) != len(samples):
        raise InputError(
            f"There are {len(expected)} expected outputs for {len(samples)} samples.",
            "Give one for each sample.",
        )
    if any(map(Path.is_dir, paths_in(data))) and len(expected.starts) == len(samples.starts) > 1:
        require_same_names(*([s.sources[n] for n in sorted(s.starts)] for s in (samples, expected)))
    if not real:
        return expected
    # Images and sounds arrive in the output's own type.
    pairs = zip(expected.arrays, tensors, strict=True)
    return Samples(tuple(dequantize(a, t) if a.dtype == t.dtype.numpy else a for a, t in pairs))


def are_true_classes(data: Data, rows: Array) -> bool:
    """Whether whole outputs are one-hot labels. Any others, and what `run` saved, are a model's."""
    archives = [path for path in paths_in(data) if path.suffix.lower() == ".npz"]
    contents = [data] if isinstance(data, Mapping) else map(read_numpy, archives)
    return is_one_hot(rows) and not any("out0" in content for content in contents)


def expected_classes(
    data: Data | Sequence[int], classes: Classes, samples: Samples
) -> list[int] | None:
    """None if `data` holds whole outputs."""
    paths = paths_in(data)
    if paths and (len(paths) == 1 or paths[0].exists()) and not _are_labels(data, paths):
        parts = [_in_file(path, classes, samples) for path in paths]
    elif isinstance(data, Mapping):
        parts = [_in_arrays({k: as_array(v, repr(k)) for k, v in data.items()}, classes, samples)]
    elif isinstance(data, Sequence) and any(np.asarray(item).ndim for item in data):
        return None
    else:
        parts = [_in_arrays(np.asarray(data), classes, samples)]
    if None in parts:
        return None
    found = [number for part in parts for number in part or ()]
    return _for_each_window(found, samples)


def _for_each_window(found: list[int], samples: Samples) -> list[int]:
    """A class may be given for each sample, for each row of a log, or for each file."""
    if len(found) == len(samples):
        return found
    if samples.spans and len(found) == samples.rows:
        return [statistics.mode(found[span.start : span.stop]) for span in samples.spans]
    if samples.is_recording and len(found) == len(samples.starts):
        files = np.searchsorted(sorted(samples.starts), range(len(samples)), side="right") - 1
        return [found[file] for file in files]
    others = f", for each of the {samples.rows:,} rows" * bool(samples.spans)
    raise InputError(
        f"There are {len(found)} expected classes for {len(samples)} samples.",
        f"Give one for each sample{others}{', or for each file' * samples.is_recording}.",
    )


def _are_labels(data: object, paths: Sequence[Path]) -> bool:
    return isinstance(data, list | tuple) and not (paths[0].suffix or paths[0].is_dir())


def _in_file(path: Path, classes: Classes, samples: Samples) -> list[int] | None:
    with reading(path):
        if path.is_dir() and _has_the_samples(path, classes, samples):
            return classes.of_folders(path, samples.sources)
        kind = None if path.is_dir() else kind_of(path)
        if kind is FileKind.TABLE:
            return classes.read(path, len(samples), samples.sources)
        return _in_arrays(read_numpy(path), classes, samples) if kind is FileKind.NUMPY else None


def _has_the_samples(folder: Path, classes: Classes, samples: Samples) -> bool:
    """Not for a model whose outputs may be meant to equal them, such as an autoencoder."""
    are_inside = all(folder.absolute() in file.absolute().parents for file in samples.sources)
    may_be_outputs = any(each[0].size == len(classes) for each in samples.arrays)
    return bool(samples.sources) and are_inside and not may_be_outputs


def _in_arrays(
    content: Array | dict[str, Array], classes: Classes, samples: Samples
) -> list[int] | None:
    if isinstance(content, dict):
        keys = list(content) if len(content) == 1 else [k for k in TARGET_KEYS if k in content]
        if not keys or "out0" in content:
            return None
        content = content[keys[0]]
    is_list = content.size == len(content) if content.ndim else True
    if not is_list or (len(samples) == 1 and content.size > 1):
        return None
    cells = [str(each) for each in content.ravel().tolist()]
    return classes.numbers(cells, [f"Expected class {place}" for place in range(len(cells))])
