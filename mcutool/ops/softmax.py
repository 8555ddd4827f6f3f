"""Softmax over the last axis.

The int8 form must match the reference's fixed-point exponential and reciprocal to the last bit.
An input is at most 255 below its row's maximum, so the exponential is a table made here.
"""

import math
from dataclasses import dataclass

import numpy as np

from mcutool.graph import Array, DType, Layer
from mcutool.graph.options import SoftmaxOptions
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedexp import ARGUMENT_BITS, exponential, reciprocal
from mcutool.ops.fixedpoint import (
    INT32_MAX,
    high_multiply,
    quantize_multiplier,
    rounding_shift,
)
from mcutool.ops.forms import uniform
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator
from mcutool.program import Kernel, Machine, View
from mcutool.program.struct import Input, Int32Table, Output

_SUM_BITS = 12
"""Integer bits of the sum of exponentials."""


def _exponential_table(step: float) -> Array:
    """exp(-step * d) for each distance d, up to the first whose result is zero."""
    multiplier, shift = quantize_multiplier(min(step * 2**ARGUMENT_BITS, INT32_MAX))
    if not step * 2**ARGUMENT_BITS > 1:
        raise UnsupportedLayerError("beta times the input's scale must be above 2**-26")
    reach = (31 << ARGUMENT_BITS) >> int(shift)
    distances = np.arange(min(reach, 255) + 1)
    table = exponential(high_multiply(-distances << shift, multiplier))
    return np.trim_zeros(table, "b").astype(np.int32)


@dataclass(frozen=True, eq=False, kw_only=True)
class RowKernel(Kernel):
    source = "kernels/softmax.h"

    input: Input
    output: Output
    rows: int
    depth: int

    def in_place(self) -> tuple[View, ...]:
        return (self.input,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Softmax(RowKernel):
    exponentials: Int32Table
    exponential_count: int

    def simulate(self, machine: Machine) -> None:
        values = machine.read(self.input).reshape(self.rows, self.depth).astype(np.int64)
        table = np.pad(self.exponentials, (0, 256 - self.exponential_count))
        powers = table[values.max(axis=1, keepdims=True) - values]
        sums = np.minimum(rounding_shift(powers, _SUM_BITS).sum(axis=1, keepdims=True), INT32_MAX)
        length = np.frexp(sums)[1].astype(np.int64)
        shares = high_multiply(reciprocal(sums << (32 - length)), powers)
        result = np.minimum(rounding_shift(shares, length + _SUM_BITS - 1 - 8) - 128, 127)
        machine.write(self.output, result.reshape(self.output.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxFloat(RowKernel):
    beta: float

    def simulate(self, machine: Machine) -> None:
        values = machine.read(self.input).reshape(self.rows, self.depth).astype(np.float64)
        powers = np.exp((values - values.max(axis=1, keepdims=True)) * self.beta)
        result = powers / powers.sum(axis=1, keepdims=True)
        machine.write(self.output, result.reshape(self.output.shape))


@operator(
    "SOFTMAX", forms=uniform(DType.FLOAT32, DType.INT8), shapes=lambda layer: [layer.input(0).shape]
)
def lower_softmax(layer: Layer, emit: Emitter) -> None:
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    *leading, depth = source.shape or (1,)
    rows, beta = math.prod(leading), layer.options_as(SoftmaxOptions).beta
    if source.dtype is DType.FLOAT32:
        emit(SoftmaxFloat(input=source, output=result, rows=rows, depth=depth, beta=beta))
        return
    if scale_and_zero(layer.output) != (1 / 256, -128):
        raise UnsupportedLayerError("its output must have scale 1/256 and zero point -128")
    table = _exponential_table(beta * scale_and_zero(layer.input(0))[0])
    emit(
        Softmax(
            input=source,
            output=result,
            rows=rows,
            depth=depth,
            exponentials=table,
            exponential_count=len(table),
        )
    )
