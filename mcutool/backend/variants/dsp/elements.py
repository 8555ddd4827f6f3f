"""Describes elements to the macros of elements.inc."""

from mcutool.ir.graph import DType
from mcutool.ops.quantization import Range

NARROW_TYPES = (DType.INT8, DType.UINT8, DType.INT16)


def element_format(dtype: DType, limits: Range) -> tuple[int, ...]:
    """The arguments of the macro `mcu_element_format`."""
    return dtype.nbytes(), int(dtype.limits[0] < 0), limits.low, limits.high
