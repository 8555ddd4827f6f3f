"""RFFT2D, the parts of complex values, and the short-time transform into which they are fused."""

import enum
import math
from dataclasses import field, replace
from typing import Literal

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import Options
from mcutool.ir.program import Context, Kernel, View
from mcutool.ir.program.struct import Fixed, FloatTable, Input, Output, Scratch, Typed
from mcutool.ops.arguments import constant_ints, declared_shape, same_shape
from mcutool.ops.copy import copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference
from mcutool.ops.quantization import scale_and_zero
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.spectral.bands import NO_BANDS, Bands
from mcutool.ops.spectral.fft import Fft
from mcutool.ops.strided import Strided

LONGEST_TRANSFORM = 16_384
LARGEST_FACTOR = 127
"""The time of a transform grows with the prime factors of its length."""


class BinForm(enum.Enum):
    COMPLEX = enum.auto()
    MAGNITUDE = enum.auto()
    POWER = enum.auto()


class Spectrum(Kernel):
    """Frame `n` of each signal has `size` samples from `start + n * step`."""

    source = "kernels/spectrum.h"

    input: Typed[Input]
    output: Output
    scratch: Scratch
    form: Fixed[BinForm]
    fft: Fft
    bands: Bands
    window: FloatTable
    scale: float
    """Of integer samples."""
    signals: int
    samples: int
    signal_bytes: int
    frames: int
    start: int
    step: int
    size: int
    reflects: bool
    """Whether a signal is mirrored at its ends. Otherwise it is zero beyond them."""

    def plain_cycles(self) -> int:
        each = 12 * self.size + self.fft.cycles + 35 * self.fft.length + self.bands.cycles
        return self.signals * self.frames * each

    def simulate(self, context: Context) -> None:
        signals = context.read(self.input).reshape(self.signals, self.samples).astype(np.float32)
        places = self.start + self.step * np.arange(self.frames)[:, None] + np.arange(self.size)
        before, after = max(-self.start, 0), max(int(places.max()) + 1 - self.samples, 0)
        mode: Literal["reflect", "constant"] = "reflect" if self.reflects else "constant"
        padded = np.pad(signals * np.float32(self.scale), ((0, 0), (before, after)), mode)
        frames = np.zeros((self.signals * self.frames, self.fft.length), np.float32)
        frames[:, : self.size] = padded[:, before + places].reshape(-1, self.size) * self.window
        re, im = self.fft.transform(frames)
        values = np.stack([re, im], axis=-1) if self.form is BinForm.COMPLEX else re * re + im * im
        values = np.sqrt(values) if self.form is BinForm.MAGNITUDE else values
        values = self.bands.apply(values) if self.bands.count else values
        context.write(self.output, values.reshape(self.output.shape))


class SpectrumOptions(Options):
    """The input's last axis is time. The output has frames and bins in its place."""

    length: int = 1
    size: int = 1
    frames: int = 1
    start: int = 0
    step: int = 1
    reflects: bool = False
    form: BinForm = BinForm.COMPLEX
    window: tuple[float, ...] | None = field(default=None, repr=False)
    bands: Bands = NO_BANDS


def _pairs(view: View) -> View:
    is_complex = view.dtype is DType.COMPLEX64
    return replace(view, dtype=DType.FLOAT32, shape=(*view.shape, 2)) if is_complex else view


@operator(
    "SPECTRUM",
    forms=[Form(((DType.FLOAT32, DType.INT16),), (DType.FLOAT32, DType.COMPLEX64))],
    shapes=declared_shape,
    macs=lambda layer: 8 * layer.output.size + layer.input(0).size * 40,
    internal=True,
)
def lower_spectrum(layer: Layer, emit: Emitter) -> None:
    options, signal = layer.options_as(SpectrumOptions), layer.input(0)
    fft, samples = Fft.of(options.length), signal.shape[-1]
    emit(
        Spectrum(
            input=emit.view(signal),
            output=_pairs(emit.view(layer.output)),
            scratch=emit.temporary("transform", DType.FLOAT32, (4 * fft.points,)),
            form=options.form,
            fft=fft,
            bands=options.bands,
            window=np.array(options.window or [1] * options.size, np.float32),
            scale=scale_and_zero(signal)[0] if signal.is_quantized else 1.0,
            signals=signal.size // samples,
            samples=samples,
            signal_bytes=signal.dtype.nbytes(samples),
            frames=options.frames,
            start=options.start,
            step=options.step,
            size=options.size,
            reflects=options.reflects,
        )
    )


def options_for_rfft(layer: Layer) -> SpectrumOptions:
    """Each row of its input is one frame, cut or padded to the length of the transform."""
    source, lengths = layer.input(0), constant_ints(layer, 1, "lengths")
    require(len(lengths) == 2 <= source.rank and min(lengths) > 0, "it needs two axes and lengths")
    if (lengths[0], source.shape[-2]) != (1, 1) or not source.size:
        raise UnsupportedLayerError("only transforms of one row are supported")
    if lengths[1] > LONGEST_TRANSFORM or Fft.of(lengths[1]).radices.max() > LARGEST_FACTOR:
        raise UnsupportedLayerError(
            f"its length must be at most {LONGEST_TRANSFORM:,}, "
            f"with no prime factor above {LARGEST_FACTOR}"
        )
    return SpectrumOptions(length=lengths[1], size=min(source.shape[-1], lengths[1]))


def _rfft_shapes(layer: Layer) -> list[Shape]:
    return [(*layer.input(0).shape[:-1], options_for_rfft(layer).length // 2 + 1)]


@operator(
    "RFFT2D",
    forms=[Form((DType.FLOAT32, DType.INT32), DType.COMPLEX64, Reference.LITERT)],
    shapes=_rfft_shapes,
    note="Of one row, as `tf.signal.rfft` and `stft` export it. Its length need not be a power of "
    "two. A complex tensor may be reshaped, and is no input or output of a model.",
)
def lower_rfft(layer: Layer, emit: Emitter) -> None:
    lower_spectrum(replace(layer, options=options_for_rfft(layer)), emit)


class ComplexAbs(Kernel):
    source = "kernels/complex_abs.h"

    input: Input
    output: Output
    count: int

    def simulate(self, context: Context) -> None:
        squares: Array = np.square(context.read(self.input))
        context.write(self.output, np.sqrt(squares[..., 0] + squares[..., 1]))


_PART = [Form((DType.COMPLEX64,), DType.FLOAT32, Reference.LITERT)]


@operator("COMPLEX_ABS", forms=_PART, shapes=same_shape, elementwise=True)
def lower_complex_abs(layer: Layer, emit: Emitter) -> None:
    source, result = _pairs(emit.view(layer.input(0))), emit.view(layer.output)
    emit(ComplexAbs(input=source, output=result, count=result.size))


@operator("REAL", forms=_PART, shapes=same_shape, elementwise=True)
@operator("IMAG", forms=_PART, shapes=same_shape, elementwise=True)
def lower_part(layer: Layer, emit: Emitter) -> None:
    pairs = Strided.of(_pairs(emit.view(layer.input(0))), (math.prod(layer.output.shape), 2))
    first = int(layer.operator == "IMAG")
    copy(emit, pairs.select(1, range(first, first + 1)), emit.view(layer.output))
