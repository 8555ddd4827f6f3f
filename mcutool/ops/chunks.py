"""Cuts a loop over strided arrays into equal chunks, so that a stream can run one at a time.

A chunk's views move on with each row of the stream. So a kernel needs no C of its own for this.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcutool.ir.program import AccessPattern, View
from mcutool.ops.strided import Strided


@dataclass(frozen=True)
class Chunks:
    count: int
    arrays: tuple[Strided, ...]
    """Each array's part in one chunk."""


def cut_into_rows(arrays: Sequence[Strided], most: int) -> Chunks | None:
    """Cuts the first axis of arrays, which they share, into chunks of up to `most` rows."""
    moving = [array for array in arrays if array.strides[0]]
    if not arrays[0].size or not all(map(_can_move, moving)):
        return None
    extent = arrays[0].shape[0]
    steps = max((n for n in map(_steps_in_a_row, moving) if extent % n == 0), default=1)
    rows = extent // steps
    together = next(n for n in range(min(most, rows), 0, -1) if rows % n == 0)
    return Chunks(rows // together, tuple(_chunk(array, steps * together) for array in arrays))


def cut_dense(views: Sequence[View], items: int, most: int) -> tuple[int, list[View]] | None:
    """Cuts views that each hold `items` equal parts. Gives the count of chunks, and one of each."""
    if items < 2:
        return None
    chunks = cut_into_rows([Strided.of(view, (items, view.size // items)) for view in views], most)
    return (chunks.count, [array.view for array in chunks.arrays]) if chunks else None


def _can_move(array: Strided) -> bool:
    view = array.view
    return array.strides[0] > 0 and not view.is_constant and not view.dtype.is_packed


def _steps_in_a_row(array: Strided) -> int:
    """How many indices of the array's first axis cover a row of the tensor that it is part of."""
    rows = next((extent for extent in array.view.shape if extent > 1), 1)
    return max(array.view.size // rows // array.strides[0], 1)


def _chunk(array: Strided, steps: int) -> Strided:
    first, view = array.select(0, range(steps)), array.view
    if not array.strides[0]:
        return first
    reaches = [(n - 1) * stride for n, stride in zip(first.shape, first.strides, strict=True)]
    below, size = -sum(min(reach, 0) for reach in reaches), 1 + sum(map(abs, reaches))
    start = view.offset + view.dtype.nbytes(array.start - below)
    stride, length = view.dtype.nbytes(steps * array.strides[0]), view.dtype.nbytes(size)
    # A chunk cannot wrap round the end of a line buffer.
    line = stride if start % stride + length <= stride else 0
    motion = AccessPattern(start, stride, length, range(view.buffer.nbytes), line)
    return replace(first, view=View(view.buffer, view.dtype, (size,), motion=motion), start=below)
