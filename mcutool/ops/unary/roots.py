"""What quantised square roots need beyond a table.

The int16 root is computed, not looked up: each of its float operations rounds alike on every core,
so it can equal the reference exactly.
"""

import numpy as np

from mcutool.ir.graph import Array, Tensor
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Input, Learned, Level, Typed
from mcutool.ops.emitter import Emitter
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.unary.mapping import MapKernel


class CheckAtLeast(Kernel):
    source = "kernels/unary.h"

    input: Typed[Input]
    count: int
    least: Level

    def simulate(self, context: Context) -> None:
        if np.any(context.read(self.input) < self.least):
            raise KernelError(Status.BAD_VALUE)


def emit_sign_check(tensor: Tensor, emit: Emitter) -> None:
    """Stops the model at a negative element, since integers have no NaN for its root."""
    zero_point = scale_and_zero(tensor)[1]
    if zero_point > tensor.dtype.limits[0]:
        emit(CheckAtLeast(input=emit.view(tensor), count=tensor.size, least=zero_point))


def truncated_root(values: Array, scale: float, output_scale: float) -> Array:
    reals = values.astype(np.float32) * np.float32(scale)
    return np.asarray(np.trunc(np.sqrt(reals) / np.float32(output_scale)))


class MapRoot(MapKernel):
    source = "kernels/unary_float.h"

    scale: Learned[float]
    output_scale: Learned[float]

    def apply(self, values: Array) -> Array:
        steps = truncated_root(values, self.scale, self.output_scale)
        return np.asarray(np.fmin(steps, self.output.dtype.limits[1]))
