"""The rules of operators that only move elements."""

from collections.abc import Sequence

from mcutool.ir.graph import Layer, Shape, Tensor
from mcutool.ir.graph.options import ConcatenationOptions, PackOptions, UnpackOptions
from mcutool.ir.graph.tensor import constant
from mcutool.ops.arguments import constant_ints
from mcutool.ops.gradient.spread import SpreadOptions
from mcutool.ops.movement.slices import sliced, strided_slice
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.walk import dense_strides
from mcutool.transforms.axes import inverse
from mcutool.transforms.training.gradients.activations import before_activation
from mcutool.transforms.training.gradients.tape import Rule, Tape


def reshape(layer: Layer, tape: Tape) -> None:
    source = layer.input(0)
    tape.give(source, tape.reshaped(tape.gradients[layer.output], source.shape))


def transpose(layer: Layer, tape: Tape) -> None:
    source = layer.input(0)
    order = [axis % source.rank for axis in constant_ints(layer, 1, "permutation")]
    back = constant(inverse(order))
    tape.give(source, tape.layer("TRANSPOSE", [tape.gradients[layer.output], back]))


def _give_to_part(tape: Tape, whole: Tensor, kept: Sequence[range], gradient: Tensor) -> None:
    """`kept` has the part's indices along each of the first axes."""
    ranges = [*kept, *map(range, whole.shape[len(kept) :])]
    axes = list(zip(ranges, dense_strides(whole.shape), strict=True))
    extents = tuple(map(len, ranges))
    options = SpreadOptions(
        extents=extents,
        gradient_strides=dense_strides(extents),
        total_strides=tuple(along.step * stride for along, stride in axes),
        total_start=sum(along.start * stride for along, stride in axes),
    )
    tape.accumulate([whole], "SPREAD_GRADIENT", [gradient], options)


def crop(layer: Layer, tape: Tape) -> None:
    kept = sliced(layer) if layer.operator == "SLICE" else strided_slice(layer)[0]
    _give_to_part(tape, layer.input(0), kept, tape.gradients[layer.output])


def _split(layer: Layer, tape: Tape, whole: Tensor, axis: int) -> None:
    start, axis = 0, axis % whole.rank
    for part in layer.outputs:
        end = start + part.size * whole.shape[axis] // whole.size
        if part in tape.gradients:
            kept = *map(range, whole.shape[:axis]), range(start, end)
            _give_to_part(tape, whole, kept, tape.gradients[part])
        start = end


def split(layer: Layer, tape: Tape) -> None:
    _split(layer, tape, layer.input(1), *constant_ints(layer, 0, "axis"))


def split_unevenly(layer: Layer, tape: Tape) -> None:
    _split(layer, tape, layer.input(0), *constant_ints(layer, 2, "axis"))


def unpack(layer: Layer, tape: Tape) -> None:
    _split(layer, tape, layer.input(0), layer.options_as(UnpackOptions).axis)


def _give_from_part(tape: Tape, part: Tensor, gradient: Tensor, begin: Shape, size: Shape) -> None:
    if tape.wants(part):
        piece = tape.layer("SLICE", [gradient, constant(begin), constant(size)])
        tape.give(part, tape.reshaped(piece, part.shape))


def pad(layer: Layer, tape: Tape) -> None:
    if tape.wants(layer.optional_input(2)):
        raise UnsupportedLayerError("the value that it pads with has no gradient")
    source, before = layer.input(0), constant_ints(layer, 1, "padding")[::2]
    _give_from_part(tape, source, tape.gradients[layer.output], before, source.shape)


def _join(layer: Layer, tape: Tape, axis: int) -> None:
    gradient = before_activation(layer, tape)
    begin, size = [0] * gradient.rank, list(gradient.shape)
    for part in layer.operands:
        size[axis] = part.size * gradient.shape[axis] // gradient.size
        _give_from_part(tape, part, gradient, tuple(begin), tuple(size))
        begin[axis] += size[axis]


def concatenate(layer: Layer, tape: Tape) -> None:
    _join(layer, tape, layer.options_as(ConcatenationOptions).axis)


def pack(layer: Layer, tape: Tape) -> None:
    _join(layer, tape, layer.options_as(PackOptions).axis)


RULES: dict[str, Rule] = {
    "CONCATENATION": concatenate,
    "EXPAND_DIMS": reshape,
    "PACK": pack,
    "PAD": pad,
    "PADV2": pad,
    "RESHAPE": reshape,
    "SLICE": crop,
    "SPLIT": split,
    "SPLIT_V": split_unevenly,
    "SQUEEZE": reshape,
    "STRIDED_SLICE": crop,
    "TRANSPOSE": transpose,
    "UNPACK": unpack,
}
