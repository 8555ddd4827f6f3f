"""Reads the inputs and options that describe a layer's geometry."""

from mcutool.ir.graph import Layer, Shape
from mcutool.ops.refusal import UnsupportedLayerError, require


def constant_ints(layer: Layer, index: int, what: str) -> tuple[int, ...]:
    """The elements of an input that must be known at build time, such as axes or paddings."""
    tensor = layer.input(index)
    if tensor.data is None:
        raise UnsupportedLayerError(f"its {what} ({tensor.label}) is computed at run time")
    return tuple(tensor.data.ravel().tolist())


def positive_axis(axis: int, rank: int) -> int:
    """Negative axes count from the end."""
    require(-rank <= axis < rank, f"there is no axis {axis} among {rank}")
    return axis % rank


def same_shape(layer: Layer) -> list[Shape]:
    """The shape rule of an operator whose output has the shape of its first input."""
    return [layer.input(0).shape]
