"""Tensors whose size depends on data, as two ordinary ones: the elements, and the actual shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.ir.graph import DType, Shape, Tensor
from mcutool.ops.region import Fit, PasteOptions
from mcutool.transforms.shapes.draft import Draft, Known, constant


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
class Piece:
    """A box to take from `source`, and where to put it. Corners default to the origin."""

    source: Sized
    extents: Tensor
    corner: Tensor | None = None
    destination: Tensor | None = None


def paste(
    draft: Draft,
    pieces: Sequence[Piece],
    extents: Tensor,
    room: Shape,
    filler: float | None = None,
    fit: Fit = Fit.EXACT,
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
    return draft.apply("PASTE", *operands, options=PasteOptions(fit=fit), like=like, shape=room)


def flat_room(bounds: Shape, most: int) -> Shape:
    """One element at least, so that the layer that makes the tensor always runs its checks."""
    return (max(min(math.prod(bounds), most), 1),)


def pin(draft: Draft, value: Sized, shape: Shape, like: Tensor) -> Tensor:
    """An ordinary tensor, after a check at run time that the actual shape is `shape`."""
    if value.extents.is_constant and value.data.size == math.prod(shape):
        return draft.apply("RESHAPE", value.data, shape, like=like)
    agrees = draft.apply("EQUAL", value.extents, shape, like=DType.BOOL)
    return draft.apply("CHECKED", value.data, value.extents, agrees, like=like, shape=shape)
