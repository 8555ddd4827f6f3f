"""Reads a WAV file as a tensor's real values."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import soundfile

from mcutool.ir.graph import Array, Tensor
from mcutool.optional import SOXR
from mcutool.options.preprocessing import Preprocessing
from mcutool.samples.notes import Notes
from mcutool.samples.recordings import Windows
from mcutool.samples.values import real_range
from mcutool.support import limits
from mcutool.support.errors import InputError

_FEATURES = "If the model takes features such as a spectrogram, use `mcutool add-features`."
_LOUDEST_UNIT_RANGE = 16
"""An input that reaches further than this was not calibrated on sound from -1 to 1."""
_SHORTEST_CLIP_SECONDS = 0.25
"""A shorter input of no stated rate is as likely to be a flat list of features."""


def read_audio(
    path: Path,
    tensor: Tensor,
    options: Preprocessing,
    notes: Notes,
    by_channels: Mapping[int, Windows],
) -> tuple[Array, int]:
    """One sample, or several along a first axis if the recording is split, and their rate."""
    source = repr(str(path))
    sound, rate = _decode(path, options.sample_rate, notes)
    channels = sound.shape[1]
    is_mixed = channels > 1 and 1 in by_channels
    windows = by_channels.get(1 if is_mixed else channels)
    if windows is None:
        raise InputError(
            f"{source} is a waveform of {len(sound):,} frames by {channels}, "
            f"and {tensor.name!r} is {tensor.describe()}.",
            f"Give a sound with the model's number of channels. {_FEATURES}",
        )
    peak = _peak(tensor, options)
    notes.say(
        f"{tensor.name!r}: sound at {rate:,} Hz goes from {-peak:g} to {peak:g} (--audio-peak)."
        + (f" Its {channels} channels are averaged." if is_mixed else "")
    )
    sound = peak * (sound.mean(axis=1, keepdims=True) if is_mixed else sound)
    clips = _clips(sound, rate, windows, options, notes, source)
    if not (tensor.dtype.is_float or tensor.is_quantized):
        low, high = tensor.dtype.limits
        clips = (np.rint(clips) + (low + high + 1) // 2).clip(low, high)
    return clips[0] if len(clips) == 1 else clips, rate


def _decode(path: Path, wanted_rate: int | None, notes: Notes) -> tuple[Array, int]:
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as stored:
            rate = wanted_rate or stored.samplerate
            frames = max(stored.frames, stored.frames * rate // stored.samplerate)
            decoded = frames * stored.channels * np.dtype(np.float64).itemsize
            limits.SAMPLE_BYTES.check(decoded, f"Decoded, {str(path)!r}")
            sound, own_rate = stored.read(stored.frames, always_2d=True), stored.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"Cannot read the sound {str(path)!r}: {error.error_string}", "Save it as a PCM WAV."
        ) from error
    if rate == own_rate:
        return sound, rate
    SOXR.require()
    import soxr

    notes.say(f"Sound at {own_rate:,} Hz is resampled to {rate:,} Hz.")
    return soxr.resample(sound, own_rate, rate), rate


def _peak(tensor: Tensor, options: Preprocessing) -> float:
    if options.audio_peak or tensor.dtype.is_float:
        return options.audio_peak or 1
    if not tensor.is_quantized:
        return 1 << 8 * tensor.dtype.numpy.itemsize - 1
    low, high = real_range(tensor)
    if high > _LOUDEST_UNIT_RANGE:
        raise InputError(
            f"{tensor.name!r} stands for {low:.6g} to {high:.6g}, not for sound from -1 to 1.",
            f"Give the value of full scale, such as --audio-peak 32768. {_FEATURES}",
        )
    return 1


def _clips(
    sound: Array, rate: int, windows: Windows, options: Preprocessing, notes: Notes, source: str
) -> Array:
    frames, length = len(sound), windows.length
    is_waveform = (
        windows.is_asked_for or options.sample_rate or length >= rate * _SHORTEST_CLIP_SECONDS
    )
    rule = options.audio_length or ("split" if is_waveform else "exact")
    if frames != length:
        if rule == "exact" or not frames:
            raise InputError(
                f"{source} has {frames:,} frames, and {windows.tensor.name!r} takes {length:,}.",
                "--audio-length fit cuts it or adds silence, and --audio-length split makes "
                f"several samples of it. {_FEATURES}",
            )
        action = "cut to" if rule == "fit" else "split into samples of"
        notes.say(f"Sounds are {action} {length:,} frames, and filled up with silence.")
        sound = sound[:length] if rule == "fit" else sound
    silence = windows.rows_to_cover(len(sound)) - len(sound)
    return windows.cut(np.pad(sound, [(0, silence), (0, 0)]), source)
