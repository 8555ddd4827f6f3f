"""A loaded model, as callers see it."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mcutool.formats.extras import find_lost
from mcutool.formats.reader import Content, map_file, read_bytes
from mcutool.formats.signatures import Chooser, first_signature, signature_named
from mcutool.ir.graph import Graph
from mcutool.ir.graph.info import signature, tensor_info
from mcutool.support import limits
from mcutool.support.outputs import StrPath

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class ModelFile:
    path: Path | None
    """None for a model that was given as bytes."""
    content: Content


class Model:
    """A circle or tflite model. Get one from `load` or a `ModelBuilder`."""

    def __init__(
        self, name: str, file_format: str, graph: Graph, file: ModelFile | None = None
    ) -> None:
        self.name = name
        self.format = file_format
        self.inputs = tuple(map(tensor_info, graph.inputs))
        self.outputs = tuple(map(tensor_info, graph.outputs))
        self._graph, self._file = graph, file

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(signature, side)) for side in (self.inputs, self.outputs))
        return f"<Model {self.name!r}: {inputs} -> {outputs}>"


def load(source: StrPath | bytes, *, signature: str | None = None) -> Model:
    """Reads a model from a file, which must not change while it is in use, or from its bytes.

    `signature` chooses an entry point, where the file has several and no `serving_default`.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        content = bytes(source)
        limits.FILE_BYTES.check(len(content), "The model")
        graph, file_format = read_bytes(content, choose=signature_named(signature, "The model"))
        return Model("model", file_format.name.lower(), graph, ModelFile(None, content))
    return _read(Path(source), signature_named(signature, repr(str(source))))


def load_any_signature(model: Model | StrPath) -> Model:
    """For work on a whole file, which needs no choice among its signatures."""
    return (
        as_model(model) if isinstance(model, Model | bytes) else _read(Path(model), first_signature)
    )


def _read(path: Path, choose: Chooser) -> Model:
    content = map_file(path)
    graph, file_format = read_bytes(content, repr(str(path)), choose)
    return Model(path.stem, file_format.name.lower(), graph, ModelFile(path.absolute(), content))


def as_model(model: Model | StrPath) -> Model:
    return model if isinstance(model, Model) else load(model)


def graph_of(model: Model | StrPath) -> Graph:
    return as_model(model)._graph


def source_of(model: Model) -> Path | None:
    """The file that it was read from, which no output may replace."""
    return model._file.path if model._file else None


def file_of(model: Model) -> ModelFile | None:
    return model._file


def warn_of_lost(model: Model, written: Graph) -> None:
    """For a command that makes a new model from this one's graph."""
    file = file_of(model)
    if file and (lost := ", ".join(find_lost(file.content, graph_of(model), written))):
        name = file.path.name if file.path else model.name
        _log.warning(f"Of {name!r}, the new model leaves out {lost}.")
