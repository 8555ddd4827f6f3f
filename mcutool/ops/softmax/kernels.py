"""The kernels of softmax. Each needs a row's maximum and sum before it can store anything."""

from dataclasses import replace
from typing import Self

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Fixed, Input, Int16Table, Learned, Output, Typed
from mcutool.ops.bounds import Bounds
from mcutool.ops.chunks import cut_dense
from mcutool.ops.fixedexp import logarithm, reciprocal
from mcutool.ops.fixedpoint import bit_length, high_multiply, rounding_shift
from mcutool.ops.interpolation import interpolate
from mcutool.ops.quantization import Range, Scale
from mcutool.ops.softmax.exponentials import Exponentials

GAIN_BITS = 30


class RowKernel(Kernel):
    source = "kernels/softmax.h"

    input: Input
    output: Output
    rows: int
    depth: int

    def in_place(self) -> tuple[View, ...]:
        return (self.input,) if self.input.dtype is self.output.dtype else ()

    def by_rows(self, most: int) -> RowForm | None:
        cut = cut_dense([self.input, self.output], self.rows, most)
        if cut is None:
            return None
        calls, (source, result) = cut
        return RowForm(replace(self, input=source, output=result, rows=self.rows // calls), calls)

    def distances(self, context: Context) -> Array:
        """How far each element is below the largest in its row."""
        wide = np.float64 if self.input.dtype.is_float else np.int64
        values = context.read(self.input).reshape(self.rows, self.depth).astype(wide)
        return np.asarray(values.max(axis=1, keepdims=True) - values)

    def write(self, context: Context, results: Array) -> None:
        context.write(self.output, results.reshape(self.output.shape))


class SoftmaxFloat(RowKernel):
    beta: float
    logarithmic: Fixed[bool]

    def simulate(self, context: Context) -> None:
        exponents = -self.beta * self.distances(context)
        logs = exponents - np.log(np.exp(exponents).sum(axis=1, keepdims=True))
        self.write(context, logs if self.logarithmic else np.exp(logs))


class TabulatedKernel(RowKernel):
    input: Typed[Input]
    output: Typed[Output]
    exponentials: Exponentials
    zero_point: int
    range: Range

    def updatable(self) -> Self:
        return replace(super().updatable(), exponentials=self.exponentials.whole())


class Softmax(TabulatedKernel):
    """A probability of one is gain * 2**(output_bits - GAIN_BITS) steps of the output."""

    gain: int
    output_bits: int

    def simulate(self, context: Context) -> None:
        distances = self.distances(context)
        sums, integer_bits = self.exponentials.sums(distances)
        length = bit_length(sums)
        inverse = reciprocal(sums << (32 - length)) * self.gain >> GAIN_BITS
        shares = high_multiply(inverse, self.exponentials.at(distances))
        steps = rounding_shift(shares, np.minimum(length + integer_bits - 1 - self.output_bits, 32))
        self.write(context, self.range.apply(steps + self.zero_point))


class LogSoftmax(TabulatedKernel):
    """Both scales give steps of the output, in fixed point."""

    distance_scale: Scale
    log_scale: Scale
    fraction_bits: Fixed[int]
    reach: Learned[int]
    """Any greater distance gives the least output."""

    def simulate(self, context: Context) -> None:
        def scaled(values: Array, scale: Scale) -> Array:
            places = 31 - scale.shift
            return np.asarray((values * scale.multiplier + (1 << places >> 1)) >> places)

        distances = self.distances(context)
        logs = logarithm(*self.exponentials.sums(distances))
        fine = scaled(-distances, self.distance_scale) - scaled(logs, self.log_scale)
        results = self.range.apply(rounding_shift(fine, self.fraction_bits) + self.zero_point)
        self.write(context, np.where(distances > self.reach, self.range.low, results))


class InterpolatedSoftmax(RowKernel):
    """The reference's int16 softmax, which interpolates both the exponential and the reciprocal."""

    scale: Scale
    """Takes a distance of 10 to 65535."""
    exponentials: Int16Table
    reciprocals: Int16Table

    def simulate(self, context: Context) -> None:
        arguments = np.clip(self.scale.apply(-self.distances(context)), -65535, 0)
        powers = interpolate(self.exponentials, arguments + 32767)
        sums = powers.sum(axis=1, keepdims=True)
        length = bit_length(sums)
        fractions = rounding_shift(sums << 17, length) - 2**16
        inverse = interpolate(self.reciprocals, np.minimum(fractions, 65535) - 32768)
        self.write(context, np.minimum(rounding_shift(powers * inverse, length - 1), 32767))

    def overflow(self) -> str | None:
        distances = Bounds.between(-65535, 0)
        return distances.overflow(self.scale.multiplier, self.scale.shift, "a difference of inputs")
