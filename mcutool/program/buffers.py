"""Memory as kernels see it."""

import enum
import math
from dataclasses import dataclass, field, replace

from mcutool.graph import Array, DType, Shape

WORD = 4
"""Every buffer starts on a multiple of this."""


class Storage(enum.Enum):
    CONSTANT = "constant"
    """In flash."""
    ARENA = "arena"
    """Lives within one inference, at an offset that the planner chooses."""
    STATE = "state"
    """In the model's handle, from one reset to the next."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """A run of bytes. Buffers are compared by identity."""

    name: str
    storage: Storage
    nbytes: int
    alignment: int = WORD
    data: Array | None = field(default=None, repr=False)
    """A constant's elements."""


@dataclass(frozen=True)
class View:
    """A dense, row-major array within a buffer."""

    buffer: Buffer
    dtype: DType
    shape: Shape
    offset: int = 0

    @classmethod
    def allocate(
        cls, name: str, dtype: DType, shape: Shape, storage: Storage = Storage.ARENA
    ) -> "View":
        """The whole of a new buffer."""
        nbytes = dtype.nbytes(math.prod(shape))
        return cls(Buffer(name, storage, nbytes, max(WORD, dtype.nbytes())), dtype, shape)

    @classmethod
    def constant(cls, name: str, data: Array) -> "View":
        """The whole of a new constant. `data` is not copied, and need not be contiguous."""
        buffer = Buffer(name, Storage.CONSTANT, data.nbytes, max(WORD, data.itemsize), data)
        return cls(buffer, DType.of(data), data.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.dtype.nbytes(self.size)

    @property
    def is_constant(self) -> bool:
        return self.buffer.storage is Storage.CONSTANT

    def reshape(self, shape: Shape) -> "View":
        assert math.prod(shape) == self.size
        return replace(self, shape=shape)

    def values(self) -> Array:
        """The elements of a view of a constant."""
        assert self.buffer.data is not None
        raw = self.buffer.data.ravel().view("uint8")[self.offset : self.offset + self.nbytes]
        return raw.view(self.dtype.numpy).reshape(self.shape)
