"""micro_speech's front end, against the preprocessor that TFLite Micro ships."""

import zlib

import numpy as np
import pytest
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.formats.reader import read_bytes
from mcutool.formats.writer import write_bytes
from mcutool.frontend.features.attach import with_features
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType, Quantization
from mcutool.ops.signal.frames import FilterBankFrames
from mcutool.options.settings import Settings
from tests.helpers.builder import NamingBuilder
from tests.helpers.checks import assert_c_matches_simulator, simulate
from tests.helpers.needs import need_corpus
from tests.helpers.oracles import run_tflite_micro

FEATURES = mcutool.Features(kind="micro-speech")
SCALE = 0.10171568
"""Of micro_speech's input."""


def front_end(frames):
    """Before a model that gives back its input, and by way of a file."""
    b = NamingBuilder()
    port = b.input((1, frames * 40), DType.INT8, Quantization.of(SCALE, -128))
    model = b.finish(b.layer("RESHAPE", [port, b.constant([frames, 40], DType.INT32)]))
    return read_bytes(write_bytes(with_features(model, FEATURES)))[0]


def swelling_noise(samples):
    """From silence to clipping."""
    noise = np.arange(samples) ** 2 * 7919 % 65521 - 32760
    return (
        (noise * 2 ** (np.arange(samples) * 18 // samples) >> 16).clip(-32768, 32767).astype("i2")
    )


def by_the_preprocessor(sound):
    graph = graph_of(need_corpus() / "sensor/audio_preprocessor_int8.tflite")
    frames = sliding_window_view(sound, 480)[::320]
    return np.concatenate(run_tflite_micro(graph, frames[:, None, None]))


def test_it_equals_the_preprocessor_and_starts_afresh_in_each_call():
    paths = sorted((need_corpus() / "sensor/sounds").glob("*.wav"))
    sounds = [swelling_noise(16000), *(soundfile.read(path, dtype="int16")[0] for path in paths)]
    results = simulate(front_end(49), [[each[None]] for each in sounds])
    for sound, (features,) in zip(sounds, results, strict=True):
        np.testing.assert_array_equal(features, by_the_preprocessor(sound))


def test_it_gives_what_the_preprocessor_was_seen_to_give():
    ((features,),) = simulate(front_end(49), [[swelling_noise(16000)[None]]])
    assert zlib.crc32(features.tobytes()) == 0x7AFAD483


def test_the_python_call_gives_the_real_values_of_those_integers():
    sound = swelling_noise(1600)[None]
    ((stored,),), (reals,) = (
        simulate(front_end(4), [[sound]]),
        mcutool.compute_features(sound, FEATURES),
    )
    assert reals.dtype == np.float32
    np.testing.assert_array_equal(np.round(reals / SCALE) - 128, stored)


def test_with_a_hop_each_frame_is_transformed_once():
    graph, settings, stream = front_end(9), Settings(hop=640), swelling_noise(8 * 640)
    kernels = [step.kernel for step in compile_graph(graph, settings=settings).program.steps]
    assert [each.frames for each in kernels if isinstance(each, FilterBankFrames)] == [2]
    length, calls = graph.inputs[0].size, stream.reshape(-1, 1, 1, 640)
    windows = sliding_window_view(np.pad(stream, (length, 0)), length)[640::640, None, None]
    np.testing.assert_array_equal(simulate(graph, calls, settings), simulate(graph, windows))
    assert_c_matches_simulator(graph, calls, settings)


def test_a_sound_shorter_than_a_frame_is_refused():
    with pytest.raises(mcutool.UsageError, match="too few"):
        mcutool.compute_features(np.zeros((1, 479), np.int16), FEATURES)


@pytest.mark.parametrize(("word", "number"), [("yes", 2), ("no", 3)])
def test_micro_speech_hears_its_words_on_the_small_nrf52(word, number):
    model = mcutool.add_features(need_corpus() / "tflm/micro_speech.tflite", FEATURES)
    sound = need_corpus() / f"sensor/sounds/{word}.wav"
    (scores,) = mcutool.run(model, sound, on="emulator", board="nrf52")
    assert scores.argmax() == number
