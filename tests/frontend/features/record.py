"""Records what TensorFlow, torchaudio and librosa themselves give, for test_presets.py.

With one of them installed: python tests/frontend/features/record.py tensorflow
"""

import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
SAMPLES = 2400
MFCC = {"kind": "mfcc", "frame": 480, "step": 320, "bands": 40, "coefficients": 10}
CASES = {
    "spectrogram": {"kind": "spectrogram", "frame": 128, "step": 400},
    "short_window": {"kind": "spectrogram", "frame": 101, "step": 333, "fft": 128},
    "log_mel": {"kind": "log-mel", "frame": 400, "step": 160, "bands": 24},
    "narrow": {"kind": "log-mel", "frame": 256, "step": 256, "bands": 12, "low": 300, "high": 2900},
    "odd": {"kind": "log-mel", "frame": 225, "fft": 225, "step": 300, "bands": 10},
    "mfcc": MFCC,
    "telephone": MFCC | {"sample_rate": 8000, "fft": 512, "low": 20, "high": 4000},
    "loud": MFCC | {"full_scale": 32768},
}


def sound():
    """A chirp in noise, and then silence, which shows each library's floor."""
    time = np.arange(SAMPLES) / SAMPLES
    noise = np.random.RandomState(1).normal(0, 600, SAMPLES)
    return ((12000 * np.sin(2400 * time**2) + noise) * (time < 0.7)).round().astype(np.int16)


def tensorflow(x, kind, frame, step, fft=None, sample_rate=16000, bands=0, coefficients=0, **ends):
    import tensorflow as tf

    spectra = tf.abs(tf.signal.stft(x, frame, step, fft))
    if kind == "spectrogram":
        return spectra
    names = {"low": "lower_edge_hertz", "high": "upper_edge_hertz"}
    ends = {names[name]: value for name, value in ends.items()}
    bank = tf.signal.linear_to_mel_weight_matrix(bands, spectra.shape[-1], sample_rate, **ends)
    log_mel = tf.math.log(spectra @ bank + 1e-6)
    if kind == "log-mel":
        return log_mel
    return tf.signal.mfccs_from_log_mel_spectrograms(log_mel)[:, :coefficients]


def torchaudio(x, kind, frame, step, fft=None, sample_rate=16000, bands=0, coefficients=0, **ends):
    import torch
    from torchaudio import transforms

    x, frames = torch.tensor(x), {"n_fft": fft or frame, "win_length": frame, "hop_length": step}
    if kind == "spectrogram":
        return transforms.Spectrogram(**frames)(x)
    mel = frames | {"n_mels": bands, "f_min": ends.get("low", 0), "f_max": ends.get("high")}
    if kind == "log-mel":
        return transforms.AmplitudeToDB()(transforms.MelSpectrogram(sample_rate, **mel)(x))
    return transforms.MFCC(sample_rate, coefficients, melkwargs=mel)(x)


def librosa(x, kind, frame, step, fft=None, sample_rate=16000, bands=0, coefficients=0, **ends):
    from librosa import feature, power_to_db, stft

    frames = {"y": x, "n_fft": fft or frame, "win_length": frame, "hop_length": step}
    if kind == "spectrogram":
        return np.abs(stft(**frames)) ** 2
    mel = {"sr": sample_rate, "n_mels": bands, "fmin": ends.get("low", 0), "fmax": ends.get("high")}
    if kind == "log-mel":
        return power_to_db(feature.melspectrogram(**frames, **mel))
    return feature.mfcc(n_mfcc=coefficients, **frames, **mel)


def record(library, full_scale=1, **options):
    values = (sound() / 32768 * full_scale).astype(np.float32)
    return np.asarray(globals()[library](values, **options), np.float32)


if __name__ == "__main__":
    _, library = sys.argv
    values = {name: record(library, **options) for name, options in CASES.items()}
    np.savez_compressed(HERE / f"{library}.npz", **values)
