"""A model with features before it takes raw signals, whole or a hop at a time."""

import numpy as np
import pytest

import mcutool
from mcutool import Features, Quantized, Settings
from tests.frontend.features.record import sound

MFCC = {"kind": "mfcc", "frame": 200, "step": 100, "bands": 12, "coefficients": 5}
READINGS = np.random.default_rng(0).integers(-2000, 2000, (1, 32, 3)).astype(np.int16)


def taking(shape, dtype="float32"):
    b = mcutool.ModelBuilder("flat")
    return b.finish(b.flatten(b.input(shape, dtype=dtype)))


@pytest.mark.parametrize("preset", ["tensorflow", "torchaudio", "librosa"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_the_model_gets_the_features_along_its_own_axes(preset, is_transposed):
    features, signal = Features(preset=preset, samples=800, **MFCC), sound()[None, :800]
    (expected,) = mcutool.compute_features(signal, features)
    expected = expected.T if is_transposed else expected
    (actual,) = mcutool.run(mcutool.add_features(taking((1, *expected.shape, 1)), features), signal)
    np.testing.assert_array_equal(actual.ravel(), expected.ravel())


@pytest.mark.parametrize("preset", ["tensorflow", "librosa"])
def test_the_chip_computes_the_same_bits(preset, tmp_path):
    features, signal = Features(preset=preset, samples=800, **MFCC), sound()[None, :800]
    (expected,) = mcutool.compute_features(signal, features)
    path = tmp_path / "raw.tflite"
    mcutool.save(mcutool.add_features(taking((1, *expected.shape)), features), path)
    (actual,) = mcutool.run(path, signal, board="nrf52", on="emulator")
    np.testing.assert_array_equal(actual.ravel(), expected.ravel())


@pytest.mark.parametrize("preset", ["tensorflow", "torchaudio", "librosa"])
@pytest.mark.parametrize("hop", [100, 200, 130])
def test_a_hop_gives_the_whole_windows_features(preset, hop):
    features = Features(preset=preset, samples=800, **MFCC)
    frames = mcutool.compute_features([sound()[:800]], features).shape[1:]
    model = mcutool.add_features(taking((1, *frames), Quantized(2, 0)), features)
    whole, hopping = mcutool.Simulator(model), mcutool.Simulator(model, settings=Settings(hop=hop))
    heard = np.concatenate([np.zeros(800, np.int16), sound()])[None]
    for end in range(800 + hop, 2000, hop):
        expected = whole.invoke(heard[:, end - 800 : end])
        np.testing.assert_array_equal(hopping.invoke(heard[:, end - hop : end]), expected)


def test_with_a_hop_each_frame_is_transformed_once():
    features = Features(preset="tensorflow", samples=3300, **MFCC | {"fft": 256})
    model = mcutool.add_features(taking((1, 32, 5)), features)
    whole, one_frame = (
        mcutool.profile(model, board="nrf52", on="emulator", settings=each).cycles
        for each in (Settings(), Settings(hop=100))
    )
    assert one_frame < whole / 25


@pytest.mark.parametrize("shape", [(1, 32, 3), (1, 3, 32), (1, 96)])
def test_each_axis_of_a_sensor_has_its_own_scale(shape):
    features = Features(kind="scale", scale=(0.5, 2, -1), offset=(1, 0, 3))
    expected = READINGS * [0.5, 2, -1] + [1, 0, 3]
    expected = expected.swapaxes(1, 2) if shape[1] == 3 else expected
    (actual,) = mcutool.run(mcutool.add_features(taking(shape), features), READINGS)
    np.testing.assert_array_equal(actual.ravel(), expected.ravel())


@pytest.mark.parametrize("fft", [None, 50, 64])
def test_each_axis_of_a_sensor_has_its_own_spectrum(fft):
    features = Features(kind="spectra", frame=32, fft=fft, scale=(0.001,))
    windowed = READINGS[0].T * 0.001 * np.hanning(33)[:-1]
    expected = np.abs(np.fft.rfft(windowed, fft))
    model = mcutool.add_features(taking((1, expected.size)), features)
    (actual,) = mcutool.run(model, READINGS, board="nrf52", on="emulator")
    np.testing.assert_allclose(actual.ravel(), expected.ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (MFCC, "need --preset"),
        (MFCC | {"preset": "librosa", "coefficients": 7}, "not frames of 7 features"),
        (MFCC | {"preset": "librosa", "coefficients": 4}, r"features are \[10, 4\]"),
        (MFCC | {"preset": "librosa", "high": 9000}, "cannot run from 0 to 9000"),
        (MFCC | {"preset": "librosa", "fft": 128}, "shorter than a frame"),
        (MFCC | {"preset": "librosa", "scale": (2,)}, "--scale is of no use"),
        ({"kind": "scale", "scale": (1, 2, 3)}, "cannot fill"),
    ],
)
def test_features_that_the_model_cannot_have_known_are_refused(options, cause):
    with pytest.raises(mcutool.UsageError, match=cause):
        mcutool.add_features(taking((1, 8, 5)), Features(**options))


def test_sound_from_minus_one_to_one_is_not_taken_for_silence():
    with pytest.raises(mcutool.InputError, match="not rows of int16"):
        mcutool.compute_features([sound() / 32768], Features(preset="librosa", **MFCC))


def test_a_squashed_layer_takes_the_features(tmp_path):
    b = mcutool.ModelBuilder("offset")
    flat = b.finish(b.add(b.add(b.input(READINGS.shape), 1), 2))
    mcutool.squash(flat, tmp_path / "squashed.circle", at=0, main=0)
    model = mcutool.add_features(tmp_path / "squashed.circle", Features(kind="scale"))
    np.testing.assert_array_equal(mcutool.run(model, READINGS)[0].ravel(), READINGS.ravel() + 3)
