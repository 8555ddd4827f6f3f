"""Reads the inputs and options that describe a layer's geometry."""

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.graph import OptionsT
from mcutool.ops.refusal import InvalidLayerError, UnsupportedLayerError, require


def constant_ints(layer: Layer, index: int, what: str) -> tuple[int, ...]:
    """The elements of an input that must be known at build time, such as axes or paddings."""
    tensor = layer.input(index)
    if tensor.data is None:
        raise UnsupportedLayerError(f"its {what} ({tensor.label}) is computed at run time")
    return tuple(tensor.data.ravel().tolist())


def mapped_options(layer: Layer, kind: type[OptionsT]) -> OptionsT:
    """A custom layer's options, which have no defaults."""
    if not isinstance(layer.options, kind):
        raise InvalidLayerError("its options are damaged, or one of them is missing")
    return layer.options


def require_outputs(layer: Layer, *dtypes: DType) -> None:
    """For an operator whose outputs differ in type, since a form does not say which is which."""
    given = tuple(tensor.dtype for tensor in layer.outputs)
    require(given == dtypes, f"its outputs must be {', '.join(dtypes)}")


def positive_axis(axis: int, rank: int) -> int:
    """Negative axes count from the end."""
    require(-rank <= axis < rank, f"there is no axis {axis} among {rank}")
    return axis % rank


def same_shape(layer: Layer) -> list[Shape]:
    """The shape rule of an operator whose output has the shape of its first input."""
    return [layer.input(0).shape]


def declared_shape(layer: Layer) -> list[Shape]:
    """The shape rule of an operator that only passes make, and give the right output."""
    return [layer.output.shape]
