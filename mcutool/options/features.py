"""What turns raw sound or raw sensor readings into a model's input."""

import math
from dataclasses import dataclass
from typing import Literal

from mcutool.options.checks import require_choice, require_list
from mcutool.support.errors import UsageError

FeatureKind = Literal["mfcc", "log-mel", "spectrogram", "micro-speech", "scale", "spectra"]
Preset = Literal["tensorflow", "torchaudio", "librosa"]


@dataclass(frozen=True, kw_only=True)
class Features:
    """The stage before a model. What is left as None follows from the preset, or from the model.

    Parameters
    ----------
    kind
        For sound: mfcc, log-mel, spectrogram or micro-speech. For motion: scale or spectra.
    preset
        The library whose window, padding, mel scale and logarithm the model was trained with.
    sample_rate
        Of the sound, in Hz.
    frame
        The samples in a frame.
    step
        The samples from one frame to the next.
    fft
        The length of the transform. By default the frame's, or for tensorflow a power of two.
    bands
        How many mel bands.
    low
        Where the lowest band starts, in Hz.
    high
        Where the highest band ends, in Hz.
    coefficients
        How many cepstral coefficients to keep.
    samples
        The length of the model's new input. By default it gives the frames that the model takes.
    full_scale
        The value that the loudest sample had in training, such as 32768.
    scale
        For motion: the real value of one count of the sensor, for all axes or for each.
    offset
        For motion: added after that.
    """

    kind: FeatureKind
    preset: Preset | None = None
    sample_rate: int = 16_000
    frame: int | None = None
    step: int | None = None
    fft: int | None = None
    bands: int | None = None
    low: float | None = None
    high: float | None = None
    coefficients: int | None = None
    samples: int | None = None
    full_scale: float = 1.0
    scale: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, FeatureKind)
        if self.preset is not None:
            require_choice("preset", self.preset, Preset)
        require_list("scale", self.scale)
        require_list("offset", self.offset)
        for name in ("sample_rate", "frame", "step", "fft", "bands", "coefficients", "samples"):
            if (given := getattr(self, name)) is not None and not 0 < given <= _LARGEST:
                raise UsageError(f"{_flag(name)} cannot be {given}.", f"Give 1 to {_LARGEST:,}.")
        numbers = self.low or 0, self.high or 0, self.full_scale, *self.scale, *self.offset
        if not (
            all(map(math.isfinite, numbers)) and self.scale and self.offset and self.full_scale > 0
        ):
            raise UsageError("A scale or a frequency is not a usable number.", "Give finite ones.")
        for name in _NEEDED[self.kind]:
            if getattr(self, name) is None:
                raise UsageError(
                    f"{self.kind} features need {_flag(name)}, as it was in training.",
                    "A guess would give other features than the model knows.",
                )
        for name in vars(self).keys() - {"kind", *_NEEDED[self.kind], *_OPTIONAL[self.kind]}:
            if getattr(self, name) != getattr(Features, name):
                raise UsageError(f"{_flag(name)} is of no use for {self.kind}.", "Leave it out.")

    @property
    def is_sound(self) -> bool:
        return self.kind not in ("scale", "spectra")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


_LARGEST = 1 << 22
_FRAMES = ("preset", "frame", "step")
_SOUND = ("sample_rate", "fft", "samples", "full_scale")
_NEEDED = {
    "mfcc": (*_FRAMES, "bands", "coefficients"),
    "log-mel": (*_FRAMES, "bands"),
    "spectrogram": _FRAMES,
    "micro-speech": (),
    "scale": (),
    "spectra": ("frame",),
}
_OPTIONAL = {
    "mfcc": (*_SOUND, "low", "high"),
    "log-mel": (*_SOUND, "low", "high"),
    "spectrogram": _SOUND,
    "micro-speech": ("samples",),
    "scale": ("scale", "offset"),
    "spectra": ("scale", "offset", "fft"),
}
