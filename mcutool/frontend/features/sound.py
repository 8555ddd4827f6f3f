"""Spectrograms, log-mel spectrograms and cepstra, from int16 sound."""

import math

import numpy as np

from mcutool.frontend import framing
from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.features.presets import PRESETS, cosine_transform, hann
from mcutool.frontend.features.stage import FeatureStage, with_number
from mcutool.frontend.types import Quantized, constant, indices, typed
from mcutool.ir.graph import Array, Tensor
from mcutool.ir.graph.options import FullyConnectedOptions, MirrorPadOptions, ReducerOptions
from mcutool.ops.graph_builder import default_options
from mcutool.options.features import Features
from mcutool.support.errors import UsageError

SAMPLE = Quantized(1 / 32768, dtype="int16")
_OFFSET, _LEAST_POWER, _DYNAMIC_RANGE = 1e-6, 1e-10, 80


def sound_input(samples: int) -> Tensor:
    return typed(SAMPLE, (1, samples))


def one_sound(shape: tuple[int, ...]) -> Tensor:
    if len(shape) != 1:
        raise UsageError(f"A sound cannot have the shape {list(shape)}.", "Give one channel.")
    return sound_input(*shape)


def samples_for(port: Tensor, width: int, span: int, step: int, features: Features) -> int:
    """For frames of `width` features. A whole number of tenths of a second, if one will do."""
    frames, rest = divmod(port.size, width)
    if rest or not frames:
        raise UsageError(
            f"The model takes {port.describe()}, which is not frames of {width} features.",
            "Give the options with which it was trained.",
        )
    least, tenth = max(span + (frames - 1) * step, 1), max(features.sample_rate // 10, 1)
    rounded = -(-least // tenth) * tenth
    return features.samples or (rounded if rounded < least + step else least)


class SoundStage(FeatureStage):
    def __init__(self, features: Features) -> None:
        super().__init__(features)
        assert features.preset and features.frame and features.step
        self._preset = PRESETS[features.preset]
        self._frame, self._step = features.frame, features.step
        usual = self._frame if self._preset.padding else 1 << (self._frame - 1).bit_length()
        self._fft = features.fft or usual
        if self._fft < self._frame or (features.coefficients or 0) > (features.bands or 0):
            raise UsageError(
                "The transform is shorter than a frame, or the coefficients outnumber the bands.",
                "Raise --fft or --bands.",
            )

    @property
    def is_transposed(self) -> bool:
        return not self._preset.is_time_first

    def input_for(self, port: Tensor) -> Tensor:
        features = self.features
        width = features.coefficients or features.bands or self._fft // 2 + 1
        span = self._fft % 2 if self._preset.padding else self._frame
        return sound_input(samples_for(port, width, span, self._step, features))

    def input_like(self, shape: tuple[int, ...]) -> Tensor:
        return one_sound(shape)

    def add(self, b: CheckedBuilder, signal: Tensor) -> Tensor:
        features, preset = self.features, self._preset
        b.begin(None, "spectrogram")
        x = framing.part_of(b, "COMPLEX_ABS", self._bins(b, signal))
        x = b.named(b.apply("SQUARE", x) if preset.is_power else x)
        if features.bands is None:
            return x
        b.begin(None, "log_mel")
        x = b.named(self._logarithm(b, x, features.bands))
        if features.coefficients is None:
            return x
        b.begin(None, "mfcc")
        matrix = cosine_transform(features.coefficients, features.bands, preset.is_orthonormal)
        return b.named(_product(b, x, matrix, 0))

    def _bins(self, b: CheckedBuilder, signal: Tensor) -> Tensor:
        is_symmetric = self._preset.is_odd_window_symmetric and self._frame % 2 == 1
        window, half = hann(self._frame, is_symmetric) * self.features.full_scale, self._fft // 2
        padding, samples = self._preset.padding, signal.shape[-1]
        if samples < {None: self._frame, "reflect": half + 1, "zeros": 1}[padding]:
            raise UsageError(f"{samples} samples are too few for one frame.", "Give more.")
        x = b.convert(signal, typed("float32"))
        if padding:
            before = (self._fft - self._frame) // 2
            window = np.pad(window, (before, self._fft - self._frame - before))
            margins = indices([(0, 0), (half, half)])
            if padding == "reflect":
                x = b.apply("MIRROR_PAD", x, margins, options=MirrorPadOptions())
            else:
                x = b.apply("PAD", x, margins)
        frames = framing.frames_of(b, x, window.size, self._step)
        return framing.transform(b, frames, window, self._fft)

    def _logarithm(self, b: CheckedBuilder, spectra: Tensor, bands: int) -> Tensor:
        features, preset, rate = self.features, self._preset, self.features.sample_rate
        usual_low, usual_high = preset.band_range or (0, rate / 2)
        low = usual_low if features.low is None else features.low
        high = usual_high if features.high is None else features.high
        if not 0 <= low < high <= rate / 2:
            raise UsageError(
                f"The bands cannot run from {low:g} to {high:g} Hz.",
                f"Give --low and --high from 0 to {rate / 2:g}, half the sample rate.",
            )
        count = spectra.shape[-1]
        # TensorFlow and torchaudio put the last bin at half the rate, even for an odd length.
        top = rate / 2 if features.preset != "librosa" else rate * (count - 1) / self._fft
        bank = preset.filter_bank(np.linspace(0, top, count), bands, low, high)
        if not preset.is_decibels:
            return b.apply("LOG", _product(b, spectra, bank, _OFFSET))
        x = with_number(b, "MAXIMUM", _product(b, spectra, bank, 0), _LEAST_POWER)
        x = with_number(b, "MUL", b.apply("LOG", x), 10 / math.log(10))
        if features.kind not in preset.clamped_kinds:
            return x
        largest = b.apply("REDUCE_MAX", x, indices((1, 2)), options=ReducerOptions(keep_dims=True))
        floor = with_number(b, "SUB", largest, _DYNAMIC_RANGE)
        return b.apply("MAXIMUM", x, floor, options=default_options("MAXIMUM"))


def _product(b: CheckedBuilder, x: Tensor, matrix: Array, bias: float) -> Tensor:
    weights, biases = constant(matrix, "float32"), constant([bias] * len(matrix), "float32")
    options = FullyConnectedOptions(keep_num_dims=True)
    return b.apply("FULLY_CONNECTED", x, weights, biases, options=options)
