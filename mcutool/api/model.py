"""A loaded model, as callers see it."""

import os
from pathlib import Path

from mcutool.formats.reader import read_file
from mcutool.graph import Graph
from mcutool.graph.info import signature, tensor_info

StrPath = str | os.PathLike[str]


class Model:
    """A circle or tflite model. Get one from `load` or a `ModelBuilder`."""

    def __init__(
        self, name: str, file_format: str, graph: Graph, source: Path | None = None
    ) -> None:
        self.name = name
        self.format = file_format
        self.inputs = tuple(map(tensor_info, graph.inputs))
        self.outputs = tuple(map(tensor_info, graph.outputs))
        self._graph, self._source = graph, source

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(signature, side)) for side in (self.inputs, self.outputs))
        return f"<Model {self.name!r}: {inputs} -> {outputs}>"


def load(path: StrPath) -> Model:
    """Reads a model. Its weights stay in the file, which must not change while it is in use."""
    graph, file_format = read_file(Path(path))
    return Model(Path(path).stem, file_format.name.lower(), graph, Path(path).absolute())


def as_model(model: Model | StrPath) -> Model:
    return model if isinstance(model, Model) else load(model)


def graph_of(model: Model | StrPath) -> Graph:
    return as_model(model)._graph


def source_of(model: Model) -> Path | None:
    """The file that it was read from, which no output may replace."""
    return model._source
