"""Logs and sounds of any length become windows."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

import mcutool
from mcutool import Features, Preprocessing, Settings
from mcutool.formats.writer import write_bytes
from tests.helpers.builder import NamingBuilder

LOG = np.random.default_rng(0).normal(size=(1000, 3)).round(3).astype(np.float32)


def passing_on(*shape):
    b = mcutool.ModelBuilder("flat")
    return b.finish(b.flatten(b.input(shape)))


def save(path, rows, heading="ax,ay,az"):
    path.write_text("\n".join([heading, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def windows(rows, length, step):
    return np.stack([rows[n : n + length] for n in range(0, len(rows) - length + 1, step)])


@pytest.mark.parametrize("shape", [(1, 128, 3), (1, 3, 128), (1, 128, 3, 1), (1, 3, 1, 128)])
@pytest.mark.parametrize("step", [None, 50, 200])
def test_columns_go_on_the_channel_axis_whichever_it_is(tmp_path, shape, step, caplog):
    expected = windows(LOG, 128, step or 128)
    expected = expected.swapaxes(1, 2) if shape[1] == 3 else expected
    log, options = save(tmp_path / "log.csv", LOG), Preprocessing(window_step=step)
    with caplog.at_level("INFO", "mcutool"):
        (actual,) = mcutool.run(passing_on(*shape), log, preprocessing=options)
    np.testing.assert_array_equal(actual.reshape(expected.shape), expected)
    assert "fill no window" in caplog.text


def test_a_time_that_is_a_column_too_many_is_left_out(tmp_path):
    timed = [(20 * n, *row) for n, row in enumerate(LOG)]
    (actual,) = mcutool.run(passing_on(1, 100, 3), save(tmp_path / "a.csv", timed, "time,x,y,z"))
    np.testing.assert_array_equal(actual.ravel(), LOG.ravel())


@pytest.mark.parametrize("hop", [1, 7])
@pytest.mark.parametrize("is_array", [False, True])
def test_with_a_hop_each_call_gets_the_next_rows(tmp_path, hop, is_array):
    log = LOG[:60] if is_array else save(tmp_path / "log.csv", LOG[:60])
    (actual,) = mcutool.run(passing_on(1, 3, 16), log, settings=Settings(hop=hop, time_axis=2))
    expected = windows(np.pad(LOG[:60], [(16 - hop, 0), (0, 0)]), 16, hop).swapaxes(1, 2)
    np.testing.assert_array_equal(actual.reshape(expected.shape), expected)


def test_an_array_is_cut_only_if_asked():
    with pytest.raises(mcutool.InputError, match="--window-step"):
        mcutool.run(passing_on(1, 3, 128), LOG)
    (actual,) = mcutool.run(passing_on(1, 3, 128), LOG, preprocessing=Preprocessing(window_step=9))
    np.testing.assert_array_equal(actual[-1].reshape(3, 128).T, LOG[864:992])


@pytest.mark.parametrize(
    ("shape", "text", "cause"),
    [
        ((1, 8, 2), "1,2\n" * 7, "has 7 rows"),
        ((1, 8, 2), "0,1\n" + "5,2\n" * 8, "column numbers"),
        ((1, 8), "0\n" + "5\n" * 8, "column numbers"),
        ((1, 8, 2), "5,2\n" * 9 + "\n" + "5,2\n" * 9, "Line 10 .* is empty"),
        ((1, 8, 8), "5,2,5,2,5,2,5,2\n" * 9, "9 rows of 8"),
        ((1, 3), "5\n" * 7, "7 rows of 1"),
    ],
)
def test_a_damaged_sample_does_not_pass_for_a_log(tmp_path, shape, text, cause):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(mcutool.InputError, match=cause):
        mcutool.run(passing_on(*shape), tmp_path / "log.csv")


def test_classes_go_by_row_by_window_or_by_file(tmp_path):
    b = mcutool.ModelBuilder("means")
    model, names = b.finish(b.mean(b.input((1, 10, 3)), (1,))), ["still", "walk", "run"]
    by_row = [0] * 14 + [1] * 12 + [2] * 9
    rows = [(*np.eye(3)[each], names[each]) for each in by_row]
    logs = [save(tmp_path / f"{n}.csv", rows, "x,y,z,label") for n in "ab"]

    def classes(expect):
        return list(mcutool.evaluate(model, logs, labels=names, expect=expect).expected_classes)

    assert classes(logs) == classes(by_row * 2) == classes([0, 1, 1] * 2) == [0, 1, 1] * 2
    assert classes(["run", "walk"]) == [2, 2, 2, 1, 1, 1]
    with pytest.raises(mcutool.InputError, match="each of the 70 rows"):
        classes([0] * 5)


def tone(path, rate, seconds):
    wave = 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)
    soundfile.write(path, wave, rate, "FLOAT")
    return wave


@pytest.mark.parametrize(("seconds", "count"), [(0.1, 1), (0.5, 1), (1.2, 3)])
def test_a_sound_is_split_and_filled_with_silence(tmp_path, seconds, count):
    wave = tone(tmp_path / "a.wav", 8000, seconds)
    (actual,) = mcutool.run(passing_on(1, 4000), tmp_path / "a.wav")
    np.testing.assert_allclose(actual.ravel(), np.pad(wave, (0, count * 4000 - len(wave))), 0, 1e-7)


def test_a_sound_is_not_cut_up_for_a_model_that_may_take_features(tmp_path):
    tone(tmp_path / "a.wav", 16000, 1)
    with pytest.raises(mcutool.InputError, match="add-features"):
        mcutool.run(passing_on(1, 640), tmp_path / "a.wav")


def test_sound_is_resampled_to_the_rate_that_add_features_states(tmp_path):
    features = Features(
        kind="spectrogram", preset="tensorflow", frame=64, step=64, sample_rate=8000
    )
    path = tmp_path / "model.tflite"
    mcutool.save(mcutool.add_features(passing_on(1, 10, 33), features), path)
    tone(tmp_path / "a.wav", 8000, 0.4), tone(tmp_path / "b.wav", 44100, 0.4)
    ((native,), (resampled,)) = (mcutool.run(path, tmp_path / f"{name}.wav") for name in "ab")
    assert native.shape == resampled.shape == (5, 1, 330)
    np.testing.assert_allclose(resampled[1:-1], native[1:-1], atol=0.01)


def test_readings_in_units_are_not_rounded_to_counts(tmp_path):
    model = mcutool.add_features(passing_on(1, 100, 3), Features(kind="scale", scale=(0.001,)))
    with pytest.raises(mcutool.InputError, match="int16"):
        mcutool.run(model, save(tmp_path / "log.csv", LOG))


def test_the_chip_is_tested_on_a_whole_log(tmp_path):
    log = save(tmp_path / "log.csv", LOG)
    verdict = mcutool.test(passing_on(1, 3, 128), board="nrf52", on="emulator", inputs=log)
    assert verdict.passed
    assert verdict.samples == 7


def test_a_quantised_model_remembers_the_order_of_its_columns(tmp_path):
    b = mcutool.ModelBuilder("means")
    model, path = b.finish(b.mean(b.input((1, 10, 3)), (1,))), tmp_path / "int8.circle"
    mcutool.quantize(model, save(tmp_path / "a.csv", LOG), path)
    swapped = save(tmp_path / "b.csv", LOG[:, ::-1], "az,ay,ax")
    np.testing.assert_array_equal(mcutool.run(path, swapped), mcutool.run(path, tmp_path / "a.csv"))


@pytest.mark.parametrize("shape", [(1, 10, 3), (1, 3)])
def test_scaled_readings_keep_that_order(tmp_path, shape):
    b, path = mcutool.ModelBuilder("doubled"), tmp_path / "int8.circle"
    mcutool.quantize(b.finish(b.multiply(b.input(shape), 2)), save(tmp_path / "a.csv", LOG), path)
    model = mcutool.add_features(path, Features(kind="scale", scale=(0.01,)))
    counts = (LOG[:20] * 100).astype(int)
    np.testing.assert_array_equal(
        mcutool.run(model, save(tmp_path / "b.csv", counts[:, ::-1], "az,ay,ax")),
        mcutool.run(model, save(tmp_path / "c.csv", counts)),
    )


def test_with_a_hop_a_class_is_the_commonest_in_the_window_that_shape_chose():
    b = NamingBuilder()
    model = mcutool.load(write_bytes(b.finish(b.layer("NEG", [b.input((1, None))]))))
    settings, by_row = Settings(hop=4, shapes={"in0": (1, 16)}), [0] * 13 + [1] * 19
    result = mcutool.evaluate(model, LOG[:32, 0], expect=by_row, settings=settings)
    assert result.expected_classes == (0, 0, 0, 0, 0, 1, 1, 1)


@pytest.mark.parametrize(("hop", "step", "count"), [(8, None, 20), (None, 8, 13)])
def test_windows_go_through_a_whole_sound_whatever_the_model_remembers(tmp_path, hop, step, count):
    sound, path = tmp_path / "a.wav", tmp_path / "int8.circle"
    tone(sound, 8000, 0.02)
    fit, settings = Preprocessing(audio_length="fit"), Settings(hop=hop)
    mcutool.quantize(passing_on(1, 64), LOG.ravel()[:640].reshape(10, 64), path, preprocessing=fit)
    options = Preprocessing(window_step=step)
    assert len(mcutool.run(path, sound, preprocessing=options, settings=settings)[0]) == count
    with pytest.raises(mcutool.UsageError, match="--audio-length fit"):
        mcutool.run(path, sound, preprocessing=replace(fit, window_step=step), settings=settings)
