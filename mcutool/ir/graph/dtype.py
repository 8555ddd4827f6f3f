"""Element types."""

import enum
from functools import cached_property
from typing import Any

import numpy as np


class DType(enum.StrEnum):
    """The type of a tensor's elements. Members are named as in the model schema."""

    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    INT4 = "int4"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    BOOL = "bool"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"
    STRING = "string"
    RESOURCE = "resource"
    VARIANT = "variant"
    UNKNOWN = "unknown"

    @classmethod
    def of(cls, array: np.ndarray[Any, Any]) -> "DType":
        return cls(array.dtype.name)

    @cached_property
    def is_opaque(self) -> bool:
        """Whether elements are something other than numbers of a fixed size."""
        return self in (DType.STRING, DType.RESOURCE, DType.VARIANT, DType.UNKNOWN)

    @cached_property
    def is_packed(self) -> bool:
        """Whether elements share bytes, so that they have no addresses of their own."""
        return self is DType.INT4

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The type that holds one element in NumPy, which has no int4."""
        return np.dtype("int8" if self is DType.INT4 else self.value)

    @cached_property
    def is_float(self) -> bool:
        return self in (DType.FLOAT16, DType.FLOAT32, DType.FLOAT64)

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        if self is DType.INT4:
            return -8, 7
        info = np.iinfo(self.numpy)
        return int(info.min), int(info.max)

    def nbytes(self, count: int = 1) -> int:
        """The bytes that `count` packed elements take."""
        if self is DType.INT4:
            return (count + 1) // 2
        return 0 if self.is_opaque else count * self.numpy.itemsize
