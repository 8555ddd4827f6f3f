"""Memory as kernels see it."""

import enum
import math
from dataclasses import dataclass, field, replace

from mcutool.ir.graph import Array, DType, Shape, short_name
from mcutool.ir.graph.role import Role
from mcutool.ir.graph.storage import unpack
from mcutool.ir.program.access import AccessPattern

WORD = 4
"""Every buffer starts on a multiple of this."""


class Storage(enum.Enum):
    CONSTANT = "constant"
    """In flash."""
    ARENA = "arena"
    """Lives within one inference, at an offset that the planner chooses."""
    STATE = "state"
    """In the model's handle, from one reset to the next."""
    EXTERNAL = "external"
    """An input or output in the caller's own memory, with no byte to spare round it."""
    SUPPLIED = "supplied"
    """An input that is nowhere whole: a function of the caller's supplies its rows."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """A run of bytes. Buffers are compared by identity."""

    name: str
    storage: Storage
    nbytes: int
    alignment: int = WORD
    data: Array | None = field(default=None, repr=False)
    """A constant's elements. Of state, the bytes that it starts with."""
    role: Role = Role.MODEL
    """What state is for. A reset leaves training's alone."""
    reset_pattern: bytes = b"\0"
    """What a reset fills state with, over and over."""
    stands_for: "Buffer | None" = None
    """The full buffer that this line buffer replaces. Its byte `i` is at `i % nbytes`."""

    @property
    def label(self) -> str:
        """How a message names it."""
        return repr(short_name(self.name))


@dataclass(frozen=True)
class View:
    """A dense, row-major array within a buffer."""

    buffer: Buffer
    dtype: DType
    shape: Shape
    offset: int = 0
    motion: AccessPattern | None = None
    """How the view advances with each row of a stream. `offset` is then relative to the row."""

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

    @property
    def is_whole(self) -> bool:
        return self.nbytes == self.buffer.nbytes

    def offset_at(self, row: int) -> int:
        if self.motion is None:
            return self.offset
        return (self.motion.start + row * self.motion.stride) % self.buffer.nbytes + self.offset

    def reshape(self, shape: Shape) -> "View":
        assert math.prod(shape) == self.size
        return replace(self, shape=shape)

    def part(self, start: int, shape: Shape) -> "View":
        """The consecutive elements from `start`, such as one row."""
        assert 0 <= start <= self.size - math.prod(shape)
        assert not self.dtype.is_packed or start % 2 == 0
        return replace(self, shape=shape, offset=self.offset + self.dtype.nbytes(start))

    def stored(self) -> Array:
        """A view of a constant as flash holds it: flat, and packed."""
        assert self.buffer.data is not None
        raw = self.buffer.data.ravel().view("uint8")[self.offset : self.offset + self.nbytes]
        return raw if self.dtype.is_packed else raw.view(self.dtype.numpy)

    def values(self) -> Array:
        """The elements of a view of a constant."""
        return unpack(self.stored(), self.dtype, self.shape)
