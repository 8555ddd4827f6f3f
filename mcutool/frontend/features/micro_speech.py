"""The front end of TFLite Micro's micro_speech example, for a whole window of sound."""

import numpy as np

from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.features.sound import one_sound, samples_for, sound_input
from mcutool.frontend.features.stage import FeatureStage
from mcutool.frontend.types import Quantized, constant, typed
from mcutool.ir.graph import Array, DType, Tensor
from mcutool.ir.graph.custom import FilterBankFramesOptions, PcanFramesOptions
from mcutool.ir.graph.options import CastOptions
from mcutool.ops.graph_builder import default_options
from mcutool.support.errors import UsageError

_RATE, _FRAME, _STEP, _FFT = 16_000, 480, 320, 512
_BANDS, _LOW, _HIGH = 40, 125, 7500
_WEIGHT_BITS, _FRACTION_BITS, _NOISE_BITS, _GAIN_BITS = 12, 14, 10, 21
_CORRECTION_BITS = 3
"""The transform divides by 2**9, and the root of the weights multiplies by 2**6."""
_EVEN_SMOOTHING, _ODD_SMOOTHING, _LEAST_SHARE = (
    int(share * 2**_FRACTION_BITS) for share in (0.025, 0.06, 0.05)
)
_GAIN_STRENGTH, _GAIN_OFFSET = 0.95, 80
_LEVELS_PER_UNIT, _FULL_LEVEL = 25.6, 666
"""Training divided the logarithms by the first, and 256 steps of int8 span the second."""
_FEATURE = Quantized(_FULL_LEVEL / _LEVELS_PER_UNIT / 256, -128)

_BANK = FilterBankFramesOptions(frame_step=_STEP, shift=_WEIGHT_BITS, fft_length=_FFT)
_PCAN = PcanFramesOptions(
    smoothing=_EVEN_SMOOTHING,
    one_minus_smoothing=2**_FRACTION_BITS - _EVEN_SMOOTHING,
    alternate_smoothing=_ODD_SMOOTHING,
    alternate_one_minus_smoothing=2**_FRACTION_BITS - _ODD_SMOOTHING,
    min_signal_remaining=_LEAST_SHARE,
    smoothing_bits=_NOISE_BITS,
    spectral_subtraction_bits=_FRACTION_BITS,
    clamping=False,
    snr_shift=6,
    output_scale=64,
    input_correction_bits=_CORRECTION_BITS,
)


class MicroSpeechStage(FeatureStage):
    def input_for(self, port: Tensor) -> Tensor:
        return sound_input(samples_for(port, _BANDS, _FRAME, _STEP, self.features))

    def input_like(self, shape: tuple[int, ...]) -> Tensor:
        return one_sound(shape)

    def add(self, b: CheckedBuilder, signal: Tensor) -> Tensor:
        if signal.size < _FRAME:
            raise UsageError(f"{signal.size} samples are too few for one frame.", "Give more.")
        b.begin(None, "filter_bank")
        tables = (constant(each, "int16") for each in (_window(), *_filters()))
        x = b.named(b.apply("CUSTOM", signal, *tables, options=_BANK, like=typed("int32")))
        b.begin(None, "pcan")
        gains = constant(_gains(), "int16")
        x = b.named(b.apply("CUSTOM", x, gains, options=_PCAN, like=typed("int16")))
        b.begin(None, "levels")
        x = _cast(b, x, typed("int32"))
        for operator, number in (
            ("MUL", 256),
            ("ADD", _FULL_LEVEL // 2),
            ("DIV", _FULL_LEVEL),
            ("ADD", -128),
            ("MINIMUM", 127),
        ):
            x = b.apply(operator, x, constant(number), options=default_options(operator))
        return b.named(_cast(b, x, typed(_FEATURE)))


def _cast(b: CheckedBuilder, x: Tensor, like: Tensor) -> Tensor:
    options = CastOptions(in_data_type=x.dtype, out_data_type=like.dtype)
    return b.apply("CAST", x, options=options, like=like)


def _window() -> Array:
    """Hann's, taken at the middle of each sample."""
    shares: Array = np.sin(np.pi * (np.arange(_FRAME) + 0.5) / _FRAME) ** 2
    return np.round(shares * (1 << _WEIGHT_BITS))


def _mel(hertz: Array) -> Array:
    """Rounded to float32 at each step, as were the weights that models have been trained with."""
    ratio = hertz.astype(np.float32) / 700
    return 1127 * np.log1p(ratio, dtype=np.float64).astype(np.float32)


def _filters() -> tuple[Array, ...]:
    """The tables of SignalFilterBank."""
    low, high = _mel(np.array([_LOW, _HIGH]))
    edges = low + (high - low) / (_BANDS + 1) * np.arange(_BANDS + 2, dtype=np.float32)
    mels = _mel(np.arange(_FFT // 2 + 1) * _RATE / _FFT)
    starts = np.searchsorted(mels, edges, side="right")
    widths = np.diff(starts)
    lower, upper = np.repeat(edges[:-1], widths), np.repeat(edges[1:], widths)
    share = (upper - mels[starts[0] : starts[-1]]) / (upper - lower)
    falling, rising = (np.trunc(each * 2**_WEIGHT_BITS) for each in (share, 1 - share))
    return falling, rising, starts[:-1], starts[:-1] - starts[0], widths


def _gain(noise: Array) -> Array:
    level = noise / 2 ** (_NOISE_BITS - _CORRECTION_BITS) + _GAIN_OFFSET
    gains: Array = np.round(2**_GAIN_BITS * level**-_GAIN_STRENGTH)
    return gains.clip(*DType.INT16.limits)


def _gains() -> Array:
    """The table of SignalPCAN: a parabola through the ends and the middle of each octave."""
    octaves = 2.0 ** np.arange(1, 32)
    start, middle, end = (_gain(octaves * place) for place in (1, 1.5, 2))
    linear = 4 * (middle - start) - (end - start)
    terms = np.stack([start, linear, end - start - linear, 0 * start], axis=1)
    return np.concatenate([_gain(np.arange(2)), terms.ravel()[:-1]])
