"""What a kernel sees when it is simulated: the counterpart of `mcu_context_t`."""

import abc
import sys
from types import EllipsisType

from numpy.typing import ArrayLike

from mcutool.graph import Array
from mcutool.program.buffers import Buffer, View
from mcutool.program.struct import Label

ALL_ROWS = range(sys.maxsize)


class Machine(abc.ABC):
    def __init__(self) -> None:
        self.rows = ALL_ROWS
        """The output rows that a window kernel makes in this call."""
        self.jump: Label | None = None
        """Set by a kernel that wants the program to go on from there."""

    @abc.abstractmethod
    def bytes_of(self, buffer: Buffer) -> Array:
        """The writable bytes of a buffer that is not a constant."""

    def read(self, view: View) -> Array:
        """The view's elements. They are not a copy, so a later write may change them."""
        if view.is_constant:
            return view.values()
        raw = self.bytes_of(view.buffer)[view.offset : view.offset + view.nbytes]
        return raw.view(view.dtype.numpy).reshape(view.shape)

    def write(self, view: View, values: ArrayLike, where: Array | EllipsisType = ...) -> None:
        """Stores `values`, cast to the view's type, at the indices `where` of its first axis."""
        assert not view.is_constant
        self.read(view)[where] = values
