"""From the magnitudes of bands to features: noise reduction, gain control and the logarithm."""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.custom import (
    NoiseOptions,
    SignalLogOptions,
    SignalPcanOptions,
    SignalSubtractionOptions,
)
from mcutool.ir.program import Context, Kernel, Storage, Struct, View
from mcutool.ir.program.struct import Input, Int16Table, Output, Updated
from mcutool.ops.arguments import constant_ints, mapped_options
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import bit_length
from mcutool.ops.forms import Form
from mcutool.ops.refusal import require
from mcutool.ops.signal.rules import checked_shift, signal_operator, vector_size

_SOURCE = "kernels/signal/levels.h"
_GAIN_ENTRIES = 125
_LN_2 = 45426
"""With 16 bits of fraction."""


def _product(values: Array, factors: Array | int, shift: int) -> Array:
    return (values.astype(np.uint64) * np.asarray(factors, np.uint64) >> shift).astype(np.uint32)


class NoiseReduction(Struct):
    """Follows each channel's level slowly, and takes that away from it."""

    even_gain: int
    even_decay: int
    odd_gain: int
    odd_decay: int
    least_share: int
    fraction_bits: int
    noise_bits: int
    """How many more bits of fraction the estimate has than the signal."""
    clamps: bool

    @classmethod
    def of(cls, options: NoiseOptions) -> "NoiseReduction":
        fractions = {
            "even_gain": options.smoothing,
            "even_decay": options.one_minus_smoothing,
            "odd_gain": options.alternate_smoothing,
            "odd_decay": options.alternate_one_minus_smoothing,
            "least_share": options.min_signal_remaining,
        }
        require(min(fractions.values()) >= 0, "one of its fractions is negative")
        return cls(
            **fractions,
            fraction_bits=checked_shift(options.spectral_subtraction_bits, "bits of fraction"),
            noise_bits=checked_shift(options.smoothing_bits, "smoothing bits"),
            clamps=options.clamping,
        )

    def apply(self, signal: Array, noise: Array) -> tuple[Array, Array]:
        """The signal that remains, and the next estimate of the noise."""
        gains, decays = (
            np.resize(np.array(pair, np.uint64), signal.size)
            for pair in ((self.even_gain, self.odd_gain), (self.even_decay, self.odd_decay))
        )
        raised = signal << self.noise_bits
        noise = ((raised * gains + noise * decays) >> self.fraction_bits).astype(np.uint32)
        taken, least = np.minimum(noise, raised), self.least_share
        remains = (raised - taken) >> self.noise_bits
        floor = _product(signal, least, self.fraction_bits)
        return np.maximum(remains, floor), taken if self.clamps else noise


class GainControl(Struct):
    """Per-channel amplitude normalisation: a gain that falls with the noise, and a soft knee."""

    gains: Int16Table
    """Those for 0 and 1, then for each power of two a parabola's three terms and a spare."""
    shift: int

    @classmethod
    def of(cls, layer: Layer, index: int, shift: int) -> "GainControl":
        gains = np.array(constant_ints(layer, index, "table of gains"), np.int16)
        require(len(gains) >= _GAIN_ENTRIES, f"its table must have {_GAIN_ENTRIES} entries")
        return cls(gains=gains, shift=checked_shift(shift, "shift"))

    def apply(self, signal: Array, noise: Array) -> Array:
        bits, table = np.maximum(bit_length(noise), 2), self.gains.astype(np.int64)
        place = (noise.astype(np.int64) << 11 >> bits) & 1023
        constant, linear, square = (table[4 * bits - 6 + term] for term in range(3))
        curve = constant + ((((square * place >> 5) + 32 * linear) * place + (1 << 14)) >> 15)
        gain = np.where(noise <= 2, table[np.minimum(noise, 2)], curve).astype(np.int16)
        ratio = _product(signal, gain.astype(np.uint32), self.shift)
        return np.where(ratio < 2 << 12, ratio * ratio >> 20, (ratio >> 6) - 64)


class FixedLogarithm(Struct):
    corrections: Int16Table
    """log2(1 + x) - x at 129 even steps from 0 to 1, with 16 bits of fraction."""
    scale: int
    shift: int

    @classmethod
    def of(cls, scale: int, shift: int) -> "FixedLogarithm":
        x = np.arange(129) / 128
        corrections = np.round((np.log2(1 + x) - x) * 65536).astype(np.int16)
        return cls(corrections=corrections, scale=scale, shift=checked_shift(shift, "correction"))

    def apply(self, signal: Array) -> Array:
        x = np.maximum(signal << self.shift, 1).astype(np.int64)
        whole = bit_length(x) - 1
        fraction = (x << 16 >> whole) & 0xFFFF
        left, right = (self.corrections[(fraction >> 9) + n].astype(np.int64) for n in (0, 1))
        binary = (whole << 16) + fraction + left + ((right - left) * (fraction & 511) >> 16)
        natural = (binary * _LN_2 + 0x8000) >> 16
        scaled: Array = (natural * self.scale + 0x8000).astype(np.uint32) >> 16
        return scaled.clip(0, 32767).astype(np.int16)


class SignalSubtraction(Kernel):
    source = _SOURCE

    input: Input
    output: Output
    estimate: Output
    noise: Updated
    reduction: NoiseReduction
    count: int

    def simulate(self, context: Context) -> None:
        signal, noise = self.reduction.apply(context.read(self.input), context.read(self.noise))
        context.write(self.output, signal)
        context.write(self.estimate, noise)
        context.write(self.noise, noise)


def _subtraction_shapes(layer: Layer) -> list[Shape]:
    channels = mapped_options(layer, SignalSubtractionOptions).num_channels
    require(vector_size(layer) == channels, f"its input does not have {channels} channels")
    return [(channels,), (channels,)]


@signal_operator(
    "SignalFilterBankSpectralSubtraction",
    forms=[Form((DType.UINT32,), DType.UINT32)],
    shapes=_subtraction_shapes,
    note="The estimate of the noise is state.",
)
def lower_subtraction(layer: Layer, emit: Emitter) -> None:
    result, estimate = map(emit.view, layer.outputs)
    emit(
        SignalSubtraction(
            input=emit.view(layer.input(0)),
            output=result,
            estimate=estimate,
            noise=View.allocate(f"{layer.name} (noise)", DType.UINT32, result.shape, Storage.STATE),
            reduction=NoiseReduction.of(mapped_options(layer, SignalSubtractionOptions)),
            count=result.size,
        )
    )


class SignalPcan(Kernel):
    source = _SOURCE

    input: Input
    noise: Input
    output: Output
    control: GainControl
    count: int

    def simulate(self, context: Context) -> None:
        signal, noise = context.read(self.input), context.read(self.noise)
        context.write(self.output, self.control.apply(signal, noise))


@signal_operator(
    "SignalPCAN",
    forms=[Form((DType.UINT32, DType.UINT32, DType.INT16), DType.UINT32)],
    shapes=lambda layer: [(vector_size(layer),)],
    note="Its table must be constant.",
)
def lower_pcan(layer: Layer, emit: Emitter) -> None:
    require(vector_size(layer, 1) == vector_size(layer), "its signal and its noise differ in size")
    emit(
        SignalPcan(
            input=emit.view(layer.input(0)),
            noise=emit.view(layer.input(1)),
            output=emit.view(layer.output),
            control=GainControl.of(layer, 2, mapped_options(layer, SignalPcanOptions).snr_shift),
            count=layer.output.size,
        )
    )


class SignalLog(Kernel):
    source = _SOURCE

    input: Input
    output: Output
    logarithm: FixedLogarithm
    count: int

    def simulate(self, context: Context) -> None:
        context.write(self.output, self.logarithm.apply(context.read(self.input)))


@signal_operator(
    "SignalFilterBankLog",
    forms=[Form((DType.UINT32,), DType.INT16)],
    shapes=lambda layer: [(vector_size(layer),)],
)
def lower_log(layer: Layer, emit: Emitter) -> None:
    options = mapped_options(layer, SignalLogOptions)
    logarithm = FixedLogarithm.of(options.output_scale, options.input_correction_bits)
    source, result = emit.view(layer.input(0)), emit.view(layer.output)
    emit(SignalLog(input=source, output=result, logarithm=logarithm, count=source.size))
