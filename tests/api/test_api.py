"""The `mcutool` package as a program uses it."""

import re
import typing
from pathlib import Path

import numpy as np
import pytest

import mcutool

ROOT = Path(__file__).parents[2]


def test_every_public_name_resolves():
    public = {name: getattr(mcutool, name) for name in mcutool.__all__}
    assert all(typing.get_origin(each) or each.__name__ == name for name, each in public.items())


def test_observers_see_each_layer_before_and_after(example):
    image = np.load(example.with_name("samples.npz"))["in0"][0]
    before, after = [], []
    (scores,) = mcutool.Simulator(example).invoke(image, before=before.append, after=after.append)
    assert [each.layers[0].name for each in after] == [
        layer.name for layer in mcutool.inspect(example).layers
    ]
    flowing_in = [each.values[0] for each in before]
    flowing_out = [each.values[0] for each in after]
    for given, taken in zip([image, *flowing_out], [*flowing_in, scores], strict=True):
        np.testing.assert_array_equal(given, taken)


def test_run_takes_arrays_mappings_and_files(example):
    path = example.with_name("samples.npz")
    images = np.load(path)["in0"]
    (expected,) = mcutool.run(example, path)
    for data in (images, [images], {"image": images}, np.load(path), [str(path)]):
        np.testing.assert_array_equal(mcutool.run(example, data)[0], expected)
    np.testing.assert_array_equal(mcutool.run(example, images[3])[0], expected[3], strict=True)


def test_the_simulator_takes_one_sample_at_a_time(example):
    with pytest.raises(mcutool.InputError, match="one sample"):
        mcutool.Simulator(example).invoke(np.zeros((2, 1, 8, 8, 1), np.int8))


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), {})
    assert (tmp_path / "build/digits/firmware.hex").is_file()


def test_the_example_of_features_runs():
    page = (ROOT / "docs/sensors.md").read_text()
    (block,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(block, {})


@pytest.mark.parametrize("target", [{"cpu": "generic"}, {"board": "nrf52"}])
def test_a_compiled_model_is_what_the_other_calls_use(example, tmp_path, target):
    options = {**target, "settings": mcutool.Settings(optimize="ram")}
    compiled = mcutool.compile(example, **options)
    generated = mcutool.generate(example, tmp_path / "direct", **options)
    assert compiled.generate(tmp_path / "compiled") == generated
    for file in generated.files:
        assert (tmp_path / "compiled" / file).read_text() == (
            tmp_path / "direct" / file
        ).read_text()
    simulator = compiled.simulator()
    assert simulator.arena_bytes == compiled.arena_bytes == generated.arena_bytes
    image = np.load(example.with_name("samples.npz"))["in0"][0]
    np.testing.assert_array_equal(simulator.invoke(image), mcutool.run(example, image))


@pytest.mark.parametrize("target", [{}, {"cpu": "generic", "board": "nrf52"}])
def test_compile_needs_one_target(example, target):
    with pytest.raises(mcutool.UsageError, match="either a CPU or a board"):
        mcutool.compile(example, **target)


def test_a_failed_verdict_is_false_and_says_why(example):
    image = np.load(example.with_name("samples.npz"))["in0"][0]
    (right,) = mcutool.run(example, image)
    good, bad = (
        mcutool.test(example, board="nrf52", on="sim", inputs=image, expect=expected)
        for expected in (right, ~right)
    )
    assert good
    assert not bad
    assert repr(good) == "<Verdict 'digits' on nrf52 (sim), 1 sample, passed>"
    assert "failed: Sample 0, output 'scores'" in repr(bad)


def test_reprs_are_short(example):
    model = mcutool.load(example)
    assert f"# {model!r}\n" in (ROOT / "docs/python.md").read_text()
    assert repr(model.outputs[0]) == (
        "<TensorInfo 'scores' int8[1, 10], scale 0.00390625, zero point -128>"
    )
    compiled = mcutool.compile(model, cpu="generic")
    assert f"{compiled.arena_bytes:,} B of arena" in repr(compiled)
    assert len(repr(mcutool.inspect(model))) < 400
    evaluation = mcutool.evaluate(model, example.with_name("seven.png"), expect=[7])
    assert repr(evaluation) == "<Evaluation of 1 sample, accuracy 100.0%>"


def test_a_model_loads_from_the_bytes_that_a_converter_returns(example, tmp_path):
    model = mcutool.load(example.read_bytes())
    image = np.arange(64, dtype=np.int8).reshape(model.inputs[0].shape)
    assert np.array_equal(mcutool.run(model, image), mcutool.run(example, image))
    mcutool.save(model, tmp_path / "again.circle")
    assert mcutool.load(tmp_path / "again.circle").outputs == model.outputs
    for damaged in (b"", b"no model", example.read_bytes()[:100]):
        with pytest.raises(mcutool.ModelError):
            mcutool.load(damaged)
