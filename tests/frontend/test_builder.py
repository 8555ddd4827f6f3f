"""The builder's other layers, its types, extending a model, and its errors."""

import re
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool import ModelBuilder, Quantized

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.circle"


def uniform(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def operators(model):
    return [layer.operator for layer in mcutool.inspect(model).layers]


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/builder.md").read_text(), re.DOTALL)
    made = {}
    exec("\n".join(blocks), made)
    assert operators(tmp_path / "build/tiny.circle").count("TRANSPOSE") == 2
    assert mcutool.load(tmp_path / "build/other.tflite").format == "tflite"

    (image,), images = made["digits"].inputs, np.load(DIGITS.with_name("samples.npz"))["in0"][:4]
    pixels = (images.astype(np.float32) - image.zero_points[0]) * image.scales[0] * 255
    assert [each.name for each in made["extended"].outputs] == ["digit", "features"]
    np.testing.assert_array_equal(
        mcutool.run(made["extended"], pixels)[0], mcutool.run(DIGITS, images)[0].argmax(-1)
    )


def test_plain_layers_agree_with_numpy():
    x, w, b = uniform(2, 3, 4), uniform(4, 5), ModelBuilder("plain")
    v = b.input(x.shape)
    moved = b.transpose(b.transpose(v, (1, 0, 2)), (0, 2, 1))
    expected = {
        b.dense(v, w, weight_layout="IO", bias=w[0], activation="relu"): (x @ w + w[0]).clip(0),
        b.subtract(1, b.multiply(v, w[:, 0])): 1 - x * w[:, 0],
        b.divide(b.add(v, v), 4): x / 2,
        b.softmax(v, axis=0): np.exp(x) / np.exp(x).sum(0),
        b.activation(v, "sigmoid"): 1 / (1 + np.exp(-x)),
        b.mean(v, (0, -1), keep_dims=True): x.mean((0, 2), keepdims=True),
        b.flatten(moved): x.transpose(1, 2, 0).reshape(3, 8),
        b.concatenate([v, v], -2): np.concatenate([x, x], 1),
        b.operator("GREATER", [v, 0.0])[0]: x > 0,
        b.operator("REDUCE_MAX", [v, [1]], options={"keep_dims": True})[0]: x.max(1, keepdims=True),
        b.operator("PACK", [v, v])[0]: np.stack([x, x]),
        b.operator("MIRROR_PAD", [v, [[1, 1]] * 3], options={"mode": "symmetric"})[0]: np.pad(
            x, 1, "symmetric"
        ),
    }
    results = mcutool.run(b.finish(list(expected)), x)
    for result, wanted in zip(results, expected.values(), strict=True):
        assert result.shape == wanted.shape
        np.testing.assert_allclose(result, wanted, atol=1e-6)


@pytest.mark.parametrize(
    "kind",
    [Quantized(1 / 32, -5), Quantized(1 / 32, 120, dtype="uint8"), Quantized(1e-3, dtype="int16")],
)
def test_a_quantised_model_follows_its_float_twin(kind):
    def results(dtype):
        b, both = ModelBuilder("twin"), {"bias": uniform(4) / 2, "dtype": dtype}
        x = b.convert(b.input((1, 5, 5, 2)), dtype)
        x = b.conv2d(x, uniform(3, 3, 2, 4) / 3, filter_layout="HWIO", padding=1, **both)
        x = b.depthwise_conv2d(x, uniform(2, 2, 4, 1) / 2, filter_layout="HWCM", **both)
        x = b.conv_transpose2d(x, uniform(4, 2, 2, 2), filter_layout="IOHW", groups=2, **both)
        x = b.add(b.dense(x, uniform(4, 4) / 2, weight_layout="OI", **both), 0.5, dtype=dtype)
        x = b.concatenate([x, b.activation(x, "tanh")], 3, dtype=dtype)
        return mcutool.run(b.finish(b.convert(x, "float32")), uniform(1, 5, 5, 2))[0]

    real = results("float32")
    assert real.std() > 0.3
    np.testing.assert_allclose(results(kind), real, atol=0.1)


def test_scales_follow_their_channels_into_another_layout():
    b, scales = ModelBuilder("scaled"), [0.5, 1.0, 2.0]
    stored = b.constant(np.ones((1, 1, 2, 3), int), dtype=Quantized(scales, axis=-1))
    x = b.input((1, 1, 1, 2), dtype=Quantized(1.0))
    y = b.conv2d(x, stored, filter_layout="HWIO", bias=b.constant([2, 2, 2]), dtype=Quantized(1.0))
    assert mcutool.run(b.finish(y), np.full(x.shape, 4, np.int8))[0].ravel().tolist() == [5, 10, 20]


def test_a_channel_with_tiny_weights_keeps_its_bias():
    b, w = ModelBuilder("faded"), np.reshape([1.0, 1e-12], (2, 1, 1, 1))
    x = b.input((1, 1, 1, 1), dtype=Quantized(0.01))
    y = b.conv2d(x, w, filter_layout="OHWI", bias=[0.0, 5.0], dtype=Quantized(0.1))
    assert mcutool.run(b.finish(y), np.full(x.shape, 100, np.int8))[0].ravel().tolist() == [10, 50]


def test_a_model_gets_a_new_head():
    first, b = mcutool.inspect(DIGITS).layers[0], ModelBuilder("head")
    b.include(DIGITS)
    model = b.finish(b.flatten(b.find(first.name), name="flat"))
    assert operators(model) == [first.operator, "RESHAPE"]
    assert (model.inputs, model.outputs[0].name) == (mcutool.load(DIGITS).inputs, "flat")


def test_loops_and_state_are_built_by_name():
    def step(layer):
        b = ModelBuilder("step")
        return b.finish(layer(b, b.input((1,))))

    options = {
        "cond_subgraph": step(lambda b, x: b.operator("LESS", [x, 10.0])),
        "body_subgraph": step(lambda b, x: b.multiply(x, 3)),
    }
    b = ModelBuilder("loop")
    (grown,) = b.operator("WHILE", [b.input((1,))], options=options)
    (handle,) = b.operator("VAR_HANDLE", [], options={"shared_name": "last"})
    (last,) = b.operator("READ_VARIABLE", [handle], outputs=[((1,), "float32")])
    b.operator("ASSIGN_VARIABLE", [handle, grown])
    model = b.finish(b.add(last, grown))
    assert mcutool.run(model, np.float32([[2], [5]]))[0].tolist() == [[18], [33]]
    with pytest.raises(mcutool.UsageError, match="share state"):
        b.include(model)


W = np.ones((2, 3, 3, 2))
OHWI = {"filter_layout": "OHWI"}
MISTAKES = {
    "not a layout": lambda b, x, q: b.conv2d(x, W, filter_layout="NCHW"),
    "takes 3 channels": lambda b, x, q: b.conv2d(x, W, filter_layout="OIHW"),
    "ambiguous": lambda b, x, q: b.conv2d(x, W, **OHWI, padding=(1, 1, 0, 0)),
    "padding cannot be -1": lambda b, x, q: b.conv2d(x, W, **OHWI, padding=-1),
    "stride cannot be 1.5": lambda b, x, q: b.conv2d(x, W, **OHWI, stride=1.5),
    "does not fit in 4": lambda b, x, q: b.conv2d(x, W, **OHWI, dilation=2),
    "by 3 groups": lambda b, x, q: b.conv2d(x, W, **OHWI, groups=3),
    "for 2 output channels": lambda b, x, q: b.conv2d(x, W, **OHWI, bias=[1.0]),
    "not a real number": lambda b, x, q: b.conv2d(x, W * np.nan, **OHWI),
    "scale of its output": lambda b, x, q: b.conv2d(q, W, **OHWI),
    "or stored ones": lambda b, x, q: b.conv2d(q, W.astype(int), **OHWI, dtype=q.dtype),
    "differ within": lambda b, x, q: b.conv2d(
        q, b.constant(W, dtype=Quantized([1, 0.5], axis=3)), **OHWI, dtype=q.dtype
    ),
    "would ignore": lambda b, x, q: b.conv2d(
        q, b.constant(W, dtype=Quantized(1, 1)), **OHWI, dtype=q.dtype
    ),
    "leaves no output": lambda b, x, q: b.conv_transpose2d(x, W, **OHWI, padding=3),
    "no input at all": lambda b, x, q: b.max_pool2d(x, 2, padding=2),
    "count_include_pad": lambda b, x, q: b.average_pool2d(x, 3, padding=1),
    "flatten the input": lambda b, x, q: b.dense(x, np.ones((3, 32)), weight_layout="OI"),
    "RESHAPE": lambda b, x, q: b.reshape(x, (5, -1)),
    "not supported": lambda b, x, q: b.add(x, q),
    "differ in type": lambda b, x, q: b.concatenate([x, q], 0),
    "does not name axes": lambda b, x, q: b.softmax(x, axis=4),
    "'LEAKY_RELU'": lambda b, x, q: b.operator("LeakyRelu", [x]),
    "'alpha'": lambda b, x, q: b.operator("LEAKY_RELU", [x], options={"slope": 1}),
    "gives the shapes": lambda b, x, q: b.operator("RELU", [x], outputs=[((5,), "float32")]),
    "'x' is taken.": lambda b, x, q: b.finish({"x": b.add(x, 1)}),
    "taken or empty": lambda b, x, q: b.flatten(x, name="x"),
    "does not fit in int8": lambda b, x, q: b.constant([200], dtype="int8"),
    "cannot be a scale": lambda b, x, q: b.convert(x, Quantized(0)),
    "The model takes": lambda b, x, q: b.include(DIGITS, inputs=[x]),
    "no tensor 'y'": lambda b, x, q: b.find("y"),
    "not a value of this": lambda b, x, q: ModelBuilder("other").finish(x),
    "which format": lambda b, x, q: mcutool.save(b.finish(x), "model.onnx"),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_explained_and_leaves_no_trace(words):
    b = ModelBuilder("wrong")
    x, q = b.input((1, 4, 4, 2), name="x"), b.input((1, 4, 4, 2), dtype=Quantized(0.5))
    with pytest.raises(mcutool.McutoolError, match=words):
        MISTAKES[words](b, x, q)
    assert operators(b.finish(b.flatten(x))) == ["RESHAPE"]
