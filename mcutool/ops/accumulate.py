"""Totals for each channel of an image, which grow as a stream brings its rows.

They take the pixels in the order that the whole kernels do, so C gives the same bits either way.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Context, Kernel, RowForm, View
from mcutool.ir.program.struct import Fixed, Input, Output, Typed, Updated
from mcutool.ops.chunks import cut_into_rows
from mcutool.ops.copy import Copy, scalar
from mcutool.ops.fixedpoint import wrap
from mcutool.ops.quantization import FloatRange
from mcutool.ops.strided import Strided


class Accumulator(Kernel):
    source = "kernels/accumulate.h"

    input: Typed[Input]
    totals: Updated
    pixels: int
    channels: int

    def chunk(self, context: Context) -> Array:
        return context.read(self.input).reshape(self.pixels, self.channels)

    def plain_cycles(self) -> int:
        return self.channels * (10 + 8 * self.pixels)


class AccumulateSum(Accumulator):
    """Of quantised values as they are stored, in 32 bits, which wrap."""

    subtracts: Fixed[bool] = False

    def simulate(self, context: Context) -> None:
        sums = self.chunk(context).sum(axis=0, dtype=np.int64) * (-1 if self.subtracts else 1)
        context.write(self.totals, wrap(context.read(self.totals) + sums))

    def plain_cycles(self) -> int:
        return self.channels * (6 + 3 * self.pixels)


class AccumulateFloat(Accumulator):
    compensated: Fixed[bool]
    """Whether the sums are followed by what each has lost to rounding."""

    def simulate(self, context: Context) -> None:
        held = context.read(self.totals).reshape(-1, self.channels)
        terms = np.concatenate([held, self.chunk(context)])
        if not self.compensated:
            context.write(self.totals, np.add.accumulate(terms)[-1])
            return
        exact = terms.sum(axis=0, dtype=np.float64)
        sums = exact.astype(np.float32)
        lost = np.where(np.isfinite(sums), exact - sums, 0)
        context.write(self.totals, np.concatenate([sums, lost]))


class AccumulateExtreme(Accumulator):
    """The totals have the input's type. NaN is passed over."""

    largest: Fixed[bool]

    def simulate(self, context: Context) -> None:
        values = np.vstack([context.read(self.totals), self.chunk(context)])
        context.write(self.totals, (np.fmax if self.largest else np.fmin).reduce(values))


class Finish(Kernel):
    """Makes each channel's output from its sum of `count` inputs."""

    sums: Input
    output: Typed[Output]
    channels: int
    count: int

    def write(self, context: Context, results: Array) -> None:
        context.write(self.output, results.reshape(self.output.shape))


class FinishFloat(Finish):
    """Divides by the count."""

    source = "kernels/accumulate.h"

    range: FloatRange

    def simulate(self, context: Context) -> None:
        self.write(context, self.range.apply(context.read(self.sums) / np.float32(self.count)))


@dataclass(frozen=True)
class Accumulation:
    """A row form that lacks only the kernel that makes the output from the totals."""

    kernel: Accumulator
    calls: int
    start: View
    """What every total starts at."""

    @property
    def totals(self) -> View:
        """One for each channel."""
        return self.kernel.totals.part(0, (self.kernel.channels,))

    def finish(self, kind: type[Finish], output: View, count: int, **fields: Any) -> RowForm:
        """The row form that ends in a kernel of `kind`, for sums of `count` inputs."""
        channels = self.kernel.channels
        ending = kind(sums=self.totals, output=output, channels=channels, count=count, **fields)
        return self.then(ending)

    def then(self, finish: Kernel) -> RowForm:
        every = Strided.of(self.kernel.totals)
        clear = Copy.between(Strided.of(self.start, ()).broadcast(every.shape), every)
        return RowForm(self.kernel, self.calls, before=(clear,), after=(finish,))


@dataclass(frozen=True)
class RowInput:
    """An image as it arrives in a stream: `calls` chunks, each of adjacent pixels."""

    chunk: View
    channels: int
    calls: int

    @classmethod
    def of(cls, image: Strided, most: int) -> Self | None:
        """The last axis of `image` is its channels. A chunk has up to `most` rows."""
        for rows in (most, 1):
            chunks = cut_into_rows([image], rows)
            if chunks and chunks.count > 1 and chunks.arrays[0].is_whole:
                return cls(chunks.arrays[0].view, image.shape[-1], chunks.count)
        return None

    @property
    def pixels(self) -> int:
        return self.chunk.size // self.channels

    def sums(self) -> Accumulation:
        totals = View.allocate("sums", DType.INT32, (self.channels,))
        kernel = AccumulateSum(
            input=self.chunk, totals=totals, pixels=self.pixels, channels=self.channels
        )
        return Accumulation(kernel, self.calls, scalar(0, DType.INT32))

    def float_sums(self, *, compensated: bool) -> Accumulation:
        kernel = AccumulateFloat(
            input=self.chunk,
            totals=View.allocate("sums", DType.FLOAT32, ((1 + compensated) * self.channels,)),
            pixels=self.pixels,
            channels=self.channels,
            compensated=compensated,
        )
        return Accumulation(kernel, self.calls, scalar(0, DType.FLOAT32))

    def extremes(self, *, largest: bool) -> Accumulation:
        dtype = self.chunk.dtype
        kernel = AccumulateExtreme(
            input=self.chunk,
            totals=View.allocate("extremes", dtype, (self.channels,)),
            pixels=self.pixels,
            channels=self.channels,
            largest=largest,
        )
        unusual = {DType.FLOAT32: (-np.inf, np.inf), DType.BOOL: (0, 1)}
        low, high = unusual.get(dtype) or dtype.limits
        return Accumulation(kernel, self.calls, scalar(low if largest else high, dtype))
