"""Tensors whose size depends on data, as two ordinary ones: the elements, and the actual shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.ir.graph import DType, Shape, Tensor
from mcutool.ir.graph.tensor import constant
from mcutool.ops.region import PasteOptions, RegionMode
from mcutool.transforms.shapes.folding import FoldingBuilder, Known


@dataclass(frozen=True)
class Sized:
    data: Tensor
    """Has room for the most elements that there can be. The actual ones are packed at its start."""
    extents: Tensor
    known: Known
    bounds: Shape

    @classmethod
    def of(cls, value: "Sized | Tensor") -> "Sized":
        if isinstance(value, Sized):
            return value
        return cls(value, constant(value.shape), value.shape, value.shape)

    @property
    def rank(self) -> int:
        return len(self.bounds)

    @property
    def is_static(self) -> bool:
        return None not in self.known


@dataclass(frozen=True)
class PastedBox:
    """A box to take from `source`, and where to put it. Corners default to the origin."""

    source: Sized
    extents: Tensor
    corner: Tensor | None = None
    destination: Tensor | None = None


def paste(
    builder: FoldingBuilder,
    pieces: Sequence[PastedBox],
    extents: Tensor,
    room: Shape,
    filler: float | None = None,
    mode: RegionMode = RegionMode.EXACT,
) -> Tensor:
    """A tensor of shape `room`, which starts with an array of shape `extents` made of `pieces`."""
    like, origin = pieces[0].source.data, constant([0] * extents.size)
    if filler is None:
        # Elementwise layers run over the spare elements too, and must not fail on them.
        filler = like.dtype.limits[1] if like.quantization else 1
    operands = [constant(filler, like.dtype), extents]
    for piece in pieces:
        operands += (piece.source.data, piece.source.extents, piece.corner or origin)
        operands += (piece.extents, piece.destination or origin)
    return builder.apply("PASTE", *operands, options=PasteOptions(mode=mode), like=like, shape=room)


def flat_room(bounds: Shape, most: int) -> Shape:
    """The flat shape to reserve: at least one element, so that its producer's checks run."""
    return (max(min(math.prod(bounds), most), 1),)


def pin(builder: FoldingBuilder, value: Sized, shape: Shape, like: Tensor) -> Tensor:
    """An ordinary tensor, after a check at run time that the actual shape is `shape`."""
    if value.extents.is_constant and value.data.size == math.prod(shape):
        return builder.apply("RESHAPE", value.data, shape, like=like)
    agrees = builder.apply("EQUAL", value.extents, shape, like=DType.BOOL)
    return builder.apply("CHECKED", value.data, value.extents, agrees, like=like, shape=shape)
