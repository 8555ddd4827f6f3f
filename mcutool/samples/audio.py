"""Reads a WAV file as a tensor's real values."""

from pathlib import Path

import numpy as np
import soundfile

from mcutool.ir.graph import Array, Tensor
from mcutool.options.preprocessing import Preprocessing
from mcutool.samples.notes import Notes
from mcutool.samples.shapes import essential
from mcutool.samples.values import real_range
from mcutool.support import limits
from mcutool.support.errors import InputError

_FEATURES = "If the model takes features such as a spectrogram, give those as .npy or CSV."
_LOUDEST_UNIT_RANGE = 16
"""An input that reaches further than this was not calibrated on sound from -1 to 1."""


def read_audio(
    path: Path, tensor: Tensor, options: Preprocessing, notes: Notes
) -> tuple[Array, int]:
    """One sample, or several along a first axis if the recording is split, and its rate."""
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as stored:
            decoded = stored.frames * stored.channels * np.dtype(np.float64).itemsize
            limits.SAMPLE_BYTES.check(decoded, f"Decoded, {str(path)!r}")
            sound, rate = stored.read(stored.frames, always_2d=True), stored.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"Cannot read the sound {str(path)!r}: {error.error_string}", "Save it as a PCM WAV."
        ) from error
    shape, channels = essential(tensor.shape), sound.shape[1]
    is_mixed = len(shape) < 2 and channels > 1
    if is_mixed:
        sound = sound.mean(axis=1, keepdims=True)
    elif len(shape) > 1 and (len(shape) > 2 or channels not in shape):
        raise InputError(
            f"{str(path)!r} is a waveform of {len(sound):,} frames by {channels}, "
            f"and {tensor.name!r} is {tensor.describe()}.",
            f"Give a sound with the model's number of channels. {_FEATURES}",
        )
    peak = _peak(tensor, options)
    notes.say(
        f"{tensor.name!r}: sound at {rate:,} Hz is not resampled, "
        f"and goes from {-peak:g} to {peak:g} (--audio-peak)."
        + (f" Its {channels} channels are averaged." if is_mixed else "")
    )
    clips = _clips(sound * peak, path, tensor, options, notes)
    if not (tensor.dtype.is_float or tensor.is_quantized):
        low, high = tensor.dtype.limits
        clips = (np.rint(clips) + (low + high + 1) // 2).clip(low, high)
    if len(shape) == 2 and shape[1] != channels:
        clips = clips.swapaxes(1, 2)
    return clips.reshape(tensor.shape if len(clips) == 1 else (-1, *tensor.shape)), rate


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


def _clips(sound: Array, path: Path, tensor: Tensor, options: Preprocessing, notes: Notes) -> Array:
    (frames, channels), rule = sound.shape, options.audio_length
    length = tensor.size // channels
    if frames != length:
        if rule == "exact" or not frames:
            raise InputError(
                f"{str(path)!r} has {frames:,} frames, and {tensor.name!r} takes {length:,}.",
                "--audio-length fit cuts it or adds silence, and --audio-length split makes "
                f"several samples of it. {_FEATURES}",
            )
        action = "cut to" if rule == "fit" else "split into samples of"
        notes.say(f"Sounds are {action} {length:,} frames, and filled up with silence.")
        sound = sound[:length] if rule == "fit" else sound
    return np.pad(sound, [(0, -len(sound) % length), (0, 0)]).reshape(-1, length, channels)
