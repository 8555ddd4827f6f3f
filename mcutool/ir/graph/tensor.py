"""Tensors and their quantisation."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutool.ir.graph.dtype import DType

Array = NDArray[Any]
Shape = tuple[int, ...]

_LONGEST_NAME = 48


def short_name(name: str) -> str:
    """A layer's or tensor's name for people to read. Only the full name serves as a key.

    Converters join the names of all that they fuse with semicolons, to hundreds of characters. The
    first of those says most, and within it the innermost scopes do.
    """
    if len(name) > _LONGEST_NAME and ";" in name:
        name = f"{name.partition(';')[0]};..."
    if len(name) <= _LONGEST_NAME:
        return name
    end = name[len("...") - _LONGEST_NAME :]
    return f"...{end[max(end.find('/'), 0) :]}"


@dataclass(frozen=True)
class Quantization:
    """real = scale * (integer - zero point), for the whole tensor or for each index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @classmethod
    def of(cls, scales: ArrayLike, zero_points: ArrayLike = 0, axis: int = 0) -> "Quantization":
        """Rounds scales to float32, as a file stores them, and gives each a zero point."""
        stored = np.atleast_1d(np.asarray(scales, np.float32))
        zeros = np.broadcast_to(zero_points, stored.shape)
        return cls(tuple(stored.tolist()), tuple(zeros.tolist()), axis if len(stored) > 1 else 0)

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1


@dataclass(frozen=True, eq=False)
class Tensor:
    """One value in a graph. Tensors are compared by identity: their names may repeat."""

    name: str
    dtype: DType
    shape: Shape
    quantization: Quantization | None = None
    data: Array | None = field(default=None, repr=False)
    """A constant's elements as they are stored: int4 is flat, two to a byte. Often a file view."""
    is_variable: bool = False
    """State that a layer updates in place and that outlives an inference."""
    open_axes: tuple[int, ...] = ()
    """Axes whose size the exporter left open. `shape` holds the size that it wrote for them."""
    encoding: str | None = None
    """Names a storage scheme, such as sparse, that cannot be run. Any `data` is raw bytes."""

    @property
    def label(self) -> str:
        """Its name as messages quote it."""
        return repr(short_name(self.name))

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_variable

    @property
    def is_quantized(self) -> bool:
        """Converters leave a scale on some floats and truth values, where it means nothing."""
        return self.quantization is not None and self.dtype.numpy.kind in "iu"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.dtype.nbytes(self.size) if self.data is None else self.data.nbytes

    def describe(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(frozen=True, eq=False)
class Store:
    """Bytes that training changes, and that outlive a reset."""

    name: str
    nbytes: int
    initial: bytes = field(repr=False)
    """What it starts with. Zeros follow."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Learned(Tensor):
    """A variable that lies in a store."""

    store: Store
    offset: int


def pack_int4(values: Array) -> Array:
    """Two to a byte, the first in the low half."""
    nibbles = np.pad(values.ravel(), (0, values.size % 2)).astype(np.uint8) & 0xF
    return np.asarray(nibbles[0::2] | nibbles[1::2] << 4)


def unpack_int4(packed: Array) -> Array:
    high_halves = np.stack([packed << 4, packed], axis=-1).view(np.int8)
    return np.ravel(high_halves >> 4)
