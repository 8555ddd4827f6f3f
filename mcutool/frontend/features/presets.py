"""Where TensorFlow, torchaudio and librosa differ, with their default arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mcutool.ir.graph import Array
from mcutool.options.features import Preset


@dataclass(frozen=True)
class Conventions:
    padding: Literal["reflect", "zeros"] | None
    """With padding, frames are centred on their steps, and the window on its transform."""
    is_odd_window_symmetric: bool
    """Otherwise the window is periodic, whatever its length."""
    is_power: bool
    filter_bank: Callable[[Array, int, float, float], Array]
    """From the frequency of each bin, the number of bands and their range: a row for each band."""
    band_range: tuple[float, float] | None
    """None is from zero to half the sample rate."""
    is_decibels: bool
    """Otherwise the natural logarithm is taken, after adding 1e-6."""
    clamped_kinds: tuple[str, ...]
    """Those in which nothing is more than 80 dB below the window's largest value."""
    is_orthonormal: bool
    """Otherwise the first coefficient is larger by the root of 2."""
    is_time_first: bool


def _htk(hertz: Array) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))


def _htk_corners(bands: int, low: float, high: float) -> Array:
    return np.linspace(_htk(np.array(low)), _htk(np.array(high)), bands + 2)


def _triangles(places: Array, corners: Array) -> Array:
    low, peak, high = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    rising, falling = (places - low) / (peak - low), (high - places) / (high - peak)
    return np.asarray(np.minimum(rising, falling).clip(0))


def _tensorflow_bank(bins: Array, bands: int, low: float, high: float) -> Array:
    """Its triangles are straight on the mel scale."""
    return _triangles(_htk(bins), _htk_corners(bands, low, high))


def _torchaudio_bank(bins: Array, bands: int, low: float, high: float) -> Array:
    """Its triangles are straight in hertz."""
    return _triangles(bins, 700 * np.expm1(_htk_corners(bands, low, high) / 1127))


def _librosa_bank(bins: Array, bands: int, low: float, high: float) -> Array:
    """Slaney's scale is linear up to 1 kHz, which is 15 mel. Each triangle has an area of 1."""
    growth = np.log(6.4) / 27
    first, last = (f * 3 / 200 if f < 1000 else 15 + np.log(f / 1000) / growth for f in (low, high))
    mels = np.linspace(first, last, bands + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    return np.asarray(_triangles(bins, corners) * 2 / (corners[2:] - corners[:-2])[:, None])


PRESETS: Mapping[Preset, Conventions] = {
    "tensorflow": Conventions(
        padding=None,
        is_odd_window_symmetric=True,
        is_power=False,
        filter_bank=_tensorflow_bank,
        band_range=(125, 3800),
        is_decibels=False,
        clamped_kinds=(),
        is_orthonormal=False,
        is_time_first=True,
    ),
    "torchaudio": Conventions(
        padding="reflect",
        is_odd_window_symmetric=False,
        is_power=True,
        filter_bank=_torchaudio_bank,
        band_range=None,
        is_decibels=True,
        clamped_kinds=("mfcc",),
        is_orthonormal=True,
        is_time_first=False,
    ),
    "librosa": Conventions(
        padding="zeros",
        is_odd_window_symmetric=False,
        is_power=True,
        filter_bank=_librosa_bank,
        band_range=None,
        is_decibels=True,
        clamped_kinds=("mfcc", "log-mel"),
        is_orthonormal=True,
        is_time_first=False,
    ),
}


def hann(size: int, is_symmetric: bool = False) -> Array:
    return np.hanning(size) if is_symmetric or size == 1 else np.hanning(size + 1)[:-1]


def cosine_transform(coefficients: int, bands: int, is_orthonormal: bool) -> Array:
    """The first rows of a DCT-II."""
    rows = np.cos(np.pi * np.arange(coefficients)[:, None] * (np.arange(bands) + 0.5) / bands)
    rows[0] /= np.sqrt(2) if is_orthonormal else 1
    return np.asarray(rows * np.sqrt(2 / bands))
