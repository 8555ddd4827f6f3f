"""From a frame to the magnitudes of its bands: the steps before and after the transform."""

import math

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.custom import (
    SignalEnergyOptions,
    SignalFilterBankOptions,
    SignalWindowOptions,
)
from mcutool.ir.program import Context, Kernel, Struct, View
from mcutool.ir.program.struct import Input, Int16Table, Output
from mcutool.ops.arguments import constant_ints, mapped_options, require_outputs
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import bit_length
from mcutool.ops.forms import Form
from mcutool.ops.refusal import require
from mcutool.ops.signal.rules import checked_shift, row_size, signal_operator, vector_size

_SOURCE = "kernels/signal/bank.h"
BANK_TABLES = (DType.INT16,) * 5


def windowed(frames: Array, weights: Array, shift: int) -> Array:
    products: Array = frames.astype(np.int32) * weights >> shift
    return products.clip(*DType.INT16.limits).astype(np.int16)


def _peak(frame: list[int]) -> int:
    """The reference keeps the peak in 16 bits, where 32768 wraps and the search starts again."""
    peak = 0
    for value in frame:
        if value > peak:
            peak = value
        elif -value > peak:
            peak = value if value == -32768 else -value
    return peak


def scaled_up(frames: Array) -> tuple[Array, Array]:
    """Each row shifted left as far as its peak allows, and by how many bits."""
    peaks = np.abs(frames.astype(np.int32)).max(axis=1)
    for row in np.flatnonzero(peaks == 32768):
        peaks[row] = _peak(frames[row].tolist())
    shifts = np.where(peaks > 0, 15 - bit_length(peaks), 0)
    return (frames << shifts[:, None]).astype(np.int16), shifts


def energies(bins: Array) -> Array:
    squares = bins.astype(np.int64) ** 2
    return np.asarray(squares[..., ::2] + squares[..., 1::2], np.uint32)


def _root(number: int) -> int:
    """To the nearest integer that fits in half as many bits as the number needs: 16 or 32."""
    root = math.isqrt(number)
    return min(root + (number - root**2 > root), 0xFFFFFFFF if number >> 32 else 0xFFFF)


def square_roots(sums: Array, shifts: Array) -> Array:
    roots = np.array(list(map(_root, sums.ravel().tolist())), np.uint32).reshape(sums.shape)
    return np.asarray(roots >> (shifts & 31), np.uint32)


class Triangles(Struct):
    """Overlapping filters. Filter `n` rises over run `n` of the bins, and falls over the next."""

    channels: int
    falling: Int16Table
    rising: Int16Table
    first_bins: Int16Table
    first_weights: Int16Table
    widths: Int16Table

    @classmethod
    def of(cls, layer: Layer, first_input: int, bins: int) -> "Triangles":
        """From five inputs in a row, in the order of the fields."""
        falling, rising, first_bins, first_weights, widths = (
            np.array(constant_ints(layer, first_input + n, "table"), np.int16) for n in range(5)
        )
        require(
            len(first_bins) == len(first_weights) == len(widths) > 1
            and len(falling) == len(rising),
            "its tables differ in length",
        )
        for firsts, count in ((first_bins, bins), (first_weights, len(rising))):
            is_within = (firsts >= 0) & (widths >= 0) & (firsts.astype(int) + widths <= count)
            require(is_within.all(), "a filter lies outside its bins or its weights")
        return cls(
            channels=len(widths) - 1,
            falling=falling,
            rising=rising,
            first_bins=first_bins,
            first_weights=first_weights,
            widths=widths,
        )

    @property
    def cycles(self) -> int:
        return 40 * self.channels + 24 * int(self.widths.sum())

    def apply(self, powers: Array) -> Array:
        """The last axis has the bins. Sums wrap at 64 bits."""

        def over(run: int, weights: Array) -> Array:
            steps = np.arange(self.widths[run])
            chosen = weights[self.first_weights[run] + steps].astype(np.int64)
            return np.asarray(powers[..., self.first_bins[run] + steps].astype(np.int64) @ chosen)

        sums = [over(n, self.rising) + over(n + 1, self.falling) for n in range(self.channels)]
        return np.stack(sums, axis=-1).astype(np.uint64)


class SignalWindow(Kernel):
    source = _SOURCE

    input: Input
    weights: Input
    output: Output
    rows: int
    size: int
    shift: int

    def simulate(self, context: Context) -> None:
        weights = context.read(self.weights)
        context.write(self.output, windowed(context.read(self.input), weights, self.shift))

    def in_place(self) -> tuple[View, ...]:
        return (self.input,) if self.input.buffer is not self.weights.buffer else ()


def _window_shapes(layer: Layer) -> list[Shape]:
    require(vector_size(layer, 1) == row_size(layer), "its weights are not as long as its rows")
    return [layer.input(0).shape]


@signal_operator(
    "SignalWindow", forms=[Form((DType.INT16, DType.INT16), DType.INT16)], shapes=_window_shapes
)
def lower_window(layer: Layer, emit: Emitter) -> None:
    source, weights = map(emit.view, layer.operands)
    emit(
        SignalWindow(
            input=source,
            weights=weights,
            output=emit.view(layer.output),
            rows=source.size // weights.size,
            size=weights.size,
            shift=checked_shift(mapped_options(layer, SignalWindowOptions).shift, "shift"),
        )
    )


class SignalAutoScale(Kernel):
    source = _SOURCE

    input: Input
    output: Output
    shift: Output
    size: int

    def simulate(self, context: Context) -> None:
        frames, shifts = scaled_up(context.read(self.input)[None])
        context.write(self.output, frames[0])
        context.write(self.shift, shifts[0])


@signal_operator(
    "SignalFftAutoScale",
    forms=[Form((DType.INT16,), (DType.INT16, DType.INT32))],
    shapes=lambda layer: [(vector_size(layer),), ()],
)
def lower_auto_scale(layer: Layer, emit: Emitter) -> None:
    require_outputs(layer, DType.INT16, DType.INT32)
    result, shift = map(emit.view, layer.outputs)
    source = emit.view(layer.input(0))
    emit(SignalAutoScale(input=source, output=result, shift=shift, size=source.size))


class SignalEnergy(Kernel):
    source = _SOURCE

    input: Input
    output: Output
    bins: int
    start: int
    end: int

    def simulate(self, context: Context) -> None:
        kept = energies(context.read(self.input))[self.start : self.end]
        context.write(self.output, np.pad(kept, (self.start, self.bins - self.end)))


def _energy_shapes(layer: Layer) -> list[Shape]:
    require(vector_size(layer) % 2 == 0, "its input must be pairs of real and imaginary parts")
    return [(vector_size(layer) // 2,)]


@signal_operator(
    "SignalEnergy",
    forms=[Form((DType.INT16,), DType.UINT32)],
    shapes=_energy_shapes,
    note="Bins outside its range are zero. The reference leaves them unwritten.",
)
def lower_energy(layer: Layer, emit: Emitter) -> None:
    options, bins = mapped_options(layer, SignalEnergyOptions), layer.output.size
    start, end = options.start_index, options.end_index
    require(0 <= start <= end <= bins, f"{start} to {end} is no range of its {bins} bins")
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    emit(SignalEnergy(input=source, output=result, bins=bins, start=start, end=end))


class SignalFilterBank(Kernel):
    source = _SOURCE

    input: Input
    output: Output
    bank: Triangles

    def simulate(self, context: Context) -> None:
        context.write(self.output, self.bank.apply(context.read(self.input)))


def _bank_shapes(layer: Layer) -> list[Shape]:
    channels = mapped_options(layer, SignalFilterBankOptions).num_channels
    require(layer.input(5).size == channels + 1, f"its tables are not for {channels} channels")
    return [(channels,)]


@signal_operator(
    "SignalFilterBank",
    forms=[Form((DType.UINT32, *BANK_TABLES), DType.UINT64)],
    shapes=_bank_shapes,
    note="Its tables must be constant.",
)
def lower_filter_bank(layer: Layer, emit: Emitter) -> None:
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    bank = Triangles.of(layer, 1, vector_size(layer))
    emit(SignalFilterBank(input=source, output=result, bank=bank))


class SignalSquareRoot(Kernel):
    source = _SOURCE

    input: Input
    shift: Input
    output: Output
    count: int

    def simulate(self, context: Context) -> None:
        shift = context.read(self.shift).ravel()
        context.write(self.output, square_roots(context.read(self.input), shift))


@signal_operator(
    "SignalFilterBankSquareRoot",
    forms=[Form((DType.UINT64, DType.INT32), DType.UINT32)],
    shapes=lambda layer: [(vector_size(layer),)],
)
def lower_square_root(layer: Layer, emit: Emitter) -> None:
    source, shift = map(emit.view, layer.operands)
    require(shift.size == 1, "it must have one shift")
    result = emit.view(layer.output)
    emit(SignalSquareRoot(input=source, shift=shift, output=result, count=source.size))
