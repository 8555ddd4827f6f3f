"""Kernels that read a quantised function from a table.

One lookup serves every function of a byte. The same for int16 would take 128 KB, so those kernels
interpolate: in the reference's own two ways where it has the function, and otherwise in ours.
"""

from collections.abc import Callable

import numpy as np

from mcutool.ir.graph import Array, Layer
from mcutool.ir.program.struct import Fixed, Hint, Int8Table, Int16Table, Learned
from mcutool.ops.emitter import Emitter
from mcutool.ops.interpolation import interpolate
from mcutool.ops.sigmoid import Sigmoid
from mcutool.ops.unary.mapping import MapKernel


class MapByte(MapKernel):
    table: Learned[Int8Table]
    """The output's byte for each byte of the input, read as unsigned."""
    wrapping: Hint[str | None] = None
    """How the arithmetic that filled the table wrapped, if it did."""

    def apply(self, values: Array) -> Array:
        return self.table[values.view(np.uint8)].view(self.output.dtype.numpy)

    def overflow(self) -> str | None:
        return self.wrapping


def emit_lookup(
    layer: Layer, emit: Emitter, function: Callable[[Array], Array], wrapping: str | None = None
) -> None:
    """Tabulates a function from the input's integers to the output's, which saturate."""
    inputs = np.arange(256).astype(layer.input(0).dtype.numpy).astype(np.int64)
    results = np.clip(function(inputs), *layer.output.dtype.limits).astype(np.int64)
    emit(MapByte.over(layer, emit, table=results.astype(np.int8), wrapping=wrapping))


class MapInterpolated(MapKernel):
    table: Learned[Int16Table]

    def apply(self, values: Array) -> Array:
        return interpolate(self.table, values)

    def overflow(self) -> str | None:
        rises = np.diff(self.table.astype(np.int64))
        beyond = rises[rises != rises.astype(np.int16)]
        return f"a piece of its table rises by {beyond[0]:,}, beyond int16" if beyond.size else None


class MapSigmoid(MapKernel):
    is_tanh: Fixed[bool]
    sigmoid: Sigmoid

    def apply(self, values: Array) -> Array:
        return self.sigmoid.tanh(values) if self.is_tanh else self.sigmoid.logistic(values)
