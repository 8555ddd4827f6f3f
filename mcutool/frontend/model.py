"""A loaded model, as callers see it."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mcutool.formats.extras import find_lost
from mcutool.formats.files import Content, map_file
from mcutool.formats.reader import read_bytes
from mcutool.formats.schema import Format
from mcutool.formats.signatures import Chooser, first_signature, signature_named
from mcutool.frontend.ports import with_channels_last, with_shapes, with_ties
from mcutool.ir.graph import Graph
from mcutool.ir.graph.info import signature, tensor_info
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.support import limits
from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class ModelFile:
    path: Path | None
    """None for a model that was given as bytes."""
    content: Content
    graph: Graph | None
    """What it holds, if it is a circle or tflite file."""
    side_files: tuple[Path, ...] = ()


class Model:
    """A circle, tflite or ONNX model. Get one from `load` or a `ModelBuilder`."""

    def __init__(
        self,
        name: str,
        file_format: str,
        source: Graph | Callable[[Settings], Graph],
        file: ModelFile | None = None,
        ports: Settings = DEFAULTS,
    ) -> None:
        self.name = name
        self.format = file_format
        self._source, self._file, self._ports = source, file, ports
        if isinstance(source, Graph):
            graph = with_channels_last(source) if ports.channels_last else source
            self._graph = with_shapes(with_ties(graph, ports.tie), ports.shapes)
        else:
            self._graph = with_ties(source(ports), ports.tie)
        self.inputs = tuple(map(tensor_info, self._graph.inputs))
        self.outputs = tuple(map(tensor_info, self._graph.outputs))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(signature, side)) for side in (self.inputs, self.outputs))
        return f"<Model {self.name!r}: {inputs} -> {outputs}>"


def load(
    source: StrPath | bytes, *, signature: str | None = None, settings: Settings = DEFAULTS
) -> Model:
    """Reads a model from a file, which must not change while it is in use, or from its bytes.

    `signature` chooses an entry point, where the file has several and no `serving_default`.
    Of `settings`, it heeds those that change inputs and outputs: `shapes`, `channels_last`, `tie`.
    """
    return _read(source, signature, settings, keeps_shapes=True)


def load_any_signature(model: Model | StrPath, settings: Settings = DEFAULTS) -> Model:
    """For work on a whole file, which needs no choice among its signatures."""
    if isinstance(model, Model):
        return as_model(model, settings)
    return _read(model, None, settings, choose=first_signature)


def _read(
    source: StrPath | bytes,
    entry: str | None,
    settings: Settings,
    *,
    choose: Chooser | None = None,
    keeps_shapes: bool = False,
) -> Model:
    content: Content
    if isinstance(source, bytes | bytearray | memoryview):
        path, name, subject, content = None, "model", "The model", bytes(source)
        limits.FILE_BYTES.check(len(content), subject)
    else:
        path, name, subject = Path(source).absolute(), Path(source).stem, repr(str(source))
        content = map_file(Path(source))
    ports = _port_settings(settings)
    if not _is_onnx(content, path):
        graph, kind = read_bytes(content, subject, choose or signature_named(entry, subject))
        ports = ports if keeps_shapes else replace(ports, shapes={})
        return Model(name, kind.name.lower(), graph, ModelFile(path, content, graph), ports)
    if entry is not None:
        raise UsageError(f"{subject} is ONNX, which has no signatures.", "Leave out --signature.")
    # The `onnx` package is slow to import.
    from mcutool.frontend.onnx.file import parse_model
    from mcutool.frontend.onnx.reader import read_onnx

    parsed, side_files = parse_model(content, path and path.parent, subject)
    file = ModelFile(path, content, None, side_files)
    return Model(name, "onnx", functools.partial(read_onnx, parsed, subject), file, ports)


def _is_onnx(content: Content, path: Path | None) -> bool:
    """It has no signature, but every writer begins with the field that holds its version."""
    if bytes(content[4:8]) in (each.value for each in Format):
        return False
    return content[:1] == b"\x08" or (path is not None and path.suffix.lower() == ".onnx")


def _port_settings(settings: Settings, earlier: Settings = DEFAULTS) -> Settings:
    return Settings(
        shapes=settings.shapes or earlier.shapes,
        channels_last=settings.channels_last or earlier.channels_last,
        tie=tuple(settings.tie or earlier.tie),
    )


def as_model(model: Model | StrPath, settings: Settings = DEFAULTS) -> Model:
    """With the inputs and outputs that `settings` ask for.

    A circle or tflite graph keeps the file's shapes if `settings` have some: compiling applies
    those, and a checkpoint names the graph as the file has it.
    """
    if not isinstance(model, Model):
        return _read(model, None, settings)
    ports = _port_settings(settings, model._ports)
    if settings.shapes and isinstance(model._source, Graph):
        ports = replace(ports, shapes={})
    if ports == model._ports:
        return model
    return Model(model.name, model.format, model._source, model._file, ports)


def graph_of(model: Model | StrPath, settings: Settings = DEFAULTS) -> Graph:
    return as_model(model, settings)._graph


def with_port_settings(model: Model, settings: Settings) -> Settings:
    """Adds those that the model was loaded with."""
    ports = _port_settings(settings, model._ports)
    return replace(settings, shapes=ports.shapes, channels_last=ports.channels_last, tie=ports.tie)


def file_of(model: Model) -> ModelFile | None:
    return model._file


def warn_of_lost(model: Model, written: Graph) -> None:
    """For a command that makes a new model from this one's graph."""
    file = file_of(model)
    if file and file.graph and (lost := ", ".join(find_lost(file.content, file.graph, written))):
        name = file.path.name if file.path else model.name
        _log.warning(f"Of {name!r}, the new model leaves out {lost}.")
