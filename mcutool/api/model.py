"""A loaded model, as callers see it."""

import os
from dataclasses import dataclass
from pathlib import Path

from mcutool.formats.reader import read_file
from mcutool.graph import Graph, Tensor

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class TensorInfo:
    """A description of a tensor. If it is quantised, real = scale * (integer - zero point)."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    scales: tuple[float, ...]
    """Empty if it is not quantised, one for the whole tensor, or one for each channel."""
    zero_points: tuple[int, ...]
    open_axes: tuple[int, ...]
    """Axes whose size the exporter left open: to choose for an input, or to follow from data."""
    is_constant: bool
    is_variable: bool

    def __repr__(self) -> str:
        text = _signature(self)
        if len(self.scales) > 1:
            text += f", {len(self.scales)} scales"
        elif self.scales:
            text += f", scale {self.scales[0]:.6g}, zero point {self.zero_points[0]}"
        return f"<TensorInfo {text}>"


def _signature(tensor: TensorInfo) -> str:
    return f"{tensor.name!r} {tensor.dtype}{list(tensor.shape)}"


def tensor_info(tensor: Tensor) -> TensorInfo:
    quantization = tensor.quantization
    return TensorInfo(
        name=tensor.name,
        dtype=tensor.dtype.value,
        shape=tensor.shape,
        nbytes=tensor.nbytes,
        scales=quantization.scales if quantization else (),
        zero_points=quantization.zero_points if quantization else (),
        open_axes=tensor.open_axes,
        is_constant=tensor.is_constant,
        is_variable=tensor.is_variable,
    )


class Model:
    """A circle or tflite model. Get one from `load`."""

    def __init__(self, name: str, file_format: str, graph: Graph) -> None:
        self.name = name
        self.format = file_format
        self.inputs = tuple(map(tensor_info, graph.inputs))
        self.outputs = tuple(map(tensor_info, graph.outputs))
        self._graph = graph

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(_signature, side)) for side in (self.inputs, self.outputs))
        return f"<Model {self.name!r}: {inputs} -> {outputs}>"


def load(path: StrPath) -> Model:
    """Reads a model. Its weights stay in the file, which must not change while it is in use."""
    graph, file_format = read_file(Path(path))
    return Model(Path(path).stem, file_format.name.lower(), graph)


def as_model(model: Model | StrPath) -> Model:
    return model if isinstance(model, Model) else load(model)


def graph_of(model: Model | StrPath) -> Graph:
    return as_model(model)._graph
