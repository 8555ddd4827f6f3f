"""Two chains of signal operators, each run over all the frames of a window of sound.

The reference's operators take one frame a call, and keep their state from one call to the next.
These take a frame at a time within one call, so that no array of frames or spectra is stored.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.custom import FilterBankFramesOptions, PcanFramesOptions
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.struct import Input, Output, Scratch
from mcutool.ops.arguments import mapped_options
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference
from mcutool.ops.refusal import require
from mcutool.ops.signal.bank import (
    BANK_TABLES,
    Triangles,
    energies,
    scaled_up,
    square_roots,
    windowed,
)
from mcutool.ops.signal.fft import SignalFft
from mcutool.ops.signal.levels import FixedLogarithm, GainControl, NoiseReduction
from mcutool.ops.signal.rules import checked_shift, row_size, signal_operator, vector_size


class FilterBankFrames(Kernel):
    source = "kernels/signal/filter_bank_frames.h"

    input: Input
    weights: Input
    output: Output
    frame: Scratch
    bins: Scratch
    powers: Scratch
    fft: SignalFft
    bank: Triangles
    frames: int
    size: int
    step: int
    shift: int

    def plain_cycles(self) -> int:
        each = 35 * self.size + self.fft.cycles + self.bank.cycles + 300 * self.bank.channels
        return self.frames * each

    def simulate(self, context: Context) -> None:
        frames = sliding_window_view(context.read(self.input).ravel(), self.size)[:: self.step]
        scaled, shifts = scaled_up(windowed(frames, context.read(self.weights), self.shift))
        sums = self.bank.apply(energies(self.fft.transform(scaled)))
        context.write(self.output, square_roots(sums, shifts[:, None]).astype(np.int32))


def _bank_shapes(layer: Layer) -> list[Shape]:
    options, samples = mapped_options(layer, FilterBankFramesOptions), row_size(layer)
    size, step = vector_size(layer, 1), options.frame_step
    require(layer.input(0).shape == (1, samples), "it must have one row of samples")
    require(size <= min(samples, options.fft_length) and step > 0, "its frames do not fit")
    return [(1, (samples - size) // step + 1, vector_size(layer, 6) - 1)]


@signal_operator(
    FilterBankFramesOptions.name,
    forms=[Form((DType.INT16, DType.INT16, *BANK_TABLES), DType.INT32, Reference.FORMULA)],
    shapes=_bank_shapes,
    macs=lambda layer: 40 * layer.input(0).size,
    note="From `add-features`: SignalWindow to SignalFilterBankSquareRoot, for each frame.",
)
def lower_filter_bank_frames(layer: Layer, emit: Emitter) -> None:
    options, weights = mapped_options(layer, FilterBankFramesOptions), emit.view(layer.input(1))
    fft = SignalFft.of(options.fft_length, DType.INT16)
    emit(
        FilterBankFrames(
            input=emit.view(layer.input(0)),
            weights=weights,
            output=emit.view(layer.output),
            frame=emit.temporary("frame", DType.INT16, weights.shape),
            bins=emit.temporary("bins", DType.INT16, (fft.points + 1, 2)),
            powers=emit.temporary("powers", DType.UINT32, (fft.points + 1,)),
            fft=fft,
            bank=Triangles.of(layer, 2, fft.points + 1),
            frames=layer.output.shape[1],
            size=weights.size,
            step=options.frame_step,
            shift=checked_shift(options.shift, "shift"),
        )
    )


class PcanFrames(Kernel):
    source = "kernels/signal/pcan_frames.h"

    input: Input
    output: Output
    reduction: NoiseReduction
    control: GainControl
    logarithm: FixedLogarithm
    frames: int
    channels: int

    def plain_cycles(self) -> int:
        return 150 * self.input.size

    def simulate(self, context: Context) -> None:
        noise, rows = np.zeros(self.channels, np.uint32), []
        for frame in context.read(self.input)[0].astype(np.uint32):
            signal, noise = self.reduction.apply(frame, noise)
            rows.append(self.control.apply(signal, noise))
        context.write(self.output, self.logarithm.apply(np.stack(rows)))


def _pcan_shapes(layer: Layer) -> list[Shape]:
    shape = layer.input(0).shape
    require(len(shape) == 3 and shape[0] == 1, "it must have one table of frames by channels")
    return [shape]


@signal_operator(
    PcanFramesOptions.name,
    forms=[Form((DType.INT32, DType.INT16), DType.INT16, Reference.FORMULA)],
    shapes=_pcan_shapes,
    note="From `add-features`: SignalFilterBankSpectralSubtraction to SignalFilterBankLog, for "
    "each frame. The estimate of the noise starts from zero in each call.",
)
def lower_pcan_frames(layer: Layer, emit: Emitter) -> None:
    options, (_, frames, channels) = mapped_options(layer, PcanFramesOptions), layer.output.shape
    emit(
        PcanFrames(
            input=emit.view(layer.input(0)),
            output=emit.view(layer.output),
            reduction=NoiseReduction.of(options),
            control=GainControl.of(layer, 1, options.snr_shift),
            logarithm=FixedLogarithm.of(options.output_scale, options.input_correction_bits),
            frames=frames,
            channels=channels,
        )
    )
