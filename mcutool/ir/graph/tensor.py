"""Tensors and their quantisation."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutool.ir.graph.dtype import DType
from mcutool.ir.graph.role import Role
from mcutool.ir.graph.rounding import quantize
from mcutool.ir.graph.storage import pack, unpack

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
    """A constant's elements as `storage` packs them, often in a view of the file."""
    is_variable: bool = False
    """State that a layer updates in place and that outlives an inference."""
    role: Role = field(default=Role.MODEL, kw_only=True)
    """What it is for, if it is an input or output of the main graph."""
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

    def values(self) -> Array:
        """A constant's elements, unpacked and in its shape."""
        assert self.data is not None
        return unpack(self.data, self.dtype, self.shape)

    def with_values(self, values: ArrayLike) -> Self:
        """A constant of this name and type, with a copy of `values` as its elements and shape."""
        array = np.array(values, self.dtype.numpy, order="C")
        return replace(self, shape=array.shape, data=pack(array, self.dtype))

    def scales_and_zeros(self) -> tuple[Array, Array]:
        """Shaped to broadcast against the tensor, or against several samples of it."""
        found = self.quantization
        assert found is not None
        shape = (-1, *[1] * (self.rank - found.axis - 1)) if found.per_channel else ()
        return np.reshape(found.scales, shape), np.reshape(found.zero_points, shape)

    def quantize(self, reals: Array) -> Array:
        """The nearest integers, as floats that are not yet clipped to the type."""
        return quantize(reals, *self.scales_and_zeros())

    def dequantize(self, integers: Array) -> Array:
        """The float64 values that they stand for."""
        scales, zeros = self.scales_and_zeros()
        return np.asarray((integers.astype(np.float64) - zeros) * scales)


def constant(values: ArrayLike, dtype: DType = DType.INT32, name: str = "constant") -> Tensor:
    """A constant with no quantisation, such as a shape or a list of axes."""
    return Tensor(name, dtype, ()).with_values(values)


@dataclass(frozen=True, eq=False)
class Store:
    """State that starts from given bytes, and that a reset leaves alone."""

    name: str
    role: Role
    nbytes: int
    initial: bytes = field(repr=False)
    """Its first bytes at start-up. Zeros follow."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredVariable(Tensor):
    """A variable that lies in a store."""

    store: Store
    offset: int


@dataclass(frozen=True, eq=False, kw_only=True)
class History(Tensor):
    """A variable that is updated once in an inference, before any layer reads it."""

    pattern: bytes = field(repr=False)
    """What a reset fills it with, over and over."""
