"""What a kernel sees when it is simulated: the counterpart of `mcu_context_t`."""

import abc
import sys
from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import Buffer, View
from mcutool.ir.program.struct import Label

ALL_ROWS = range(sys.maxsize)


class Context(abc.ABC):
    def __init__(self) -> None:
        self.rows = ALL_ROWS
        """The rows to make in this call, for window kernels and views that move."""
        self.jump: Label | None = None
        """Set by a kernel that wants the program to go on from there."""

    @abc.abstractmethod
    def bytes_of(self, buffer: Buffer) -> Array:
        """The writable bytes of a buffer that is not a constant."""

    def read(self, view: View) -> Array:
        """The view's elements. They are not a copy, so a later write may change them."""
        if view.is_constant:
            return view.values()
        start = view.offset_at(self.rows.start)
        raw = self.bytes_of(view.buffer)[start : start + view.nbytes]
        return raw.view(view.dtype.numpy).reshape(view.shape)

    def write(self, view: View, values: ArrayLike, where: Array | EllipsisType = ...) -> None:
        """Stores `values`, cast to the view's type, at the indices `where` of its first axis."""
        assert not view.is_constant
        self.read(view)[where] = values


class Heap(Context):
    """Memory with no plan: each buffer is an array of its own."""

    def __init__(self) -> None:
        super().__init__()
        self._buffers: dict[Buffer, Array] = {}

    def bytes_of(self, buffer: Buffer) -> Array:
        if buffer not in self._buffers:
            self._buffers[buffer] = np.zeros(buffer.nbytes, np.uint8)
        return self._buffers[buffer]
