"""ONNX files as exporters write them, and as they arrive damaged."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import mcutool
from mcutool.frontend.onnx.names import layer_name
from tests.frontend.onnx.models import Writer, assert_close, check, noise, reference
from tests.frontend.onnx.random_graphs import random_model

WEIGHTS = np.random.default_rng(0).standard_normal((4, 3, 3, 3))


def network(shape=(1, 3, 8, 8), opset=20):
    w = Writer(opset)
    x = w("Conv", w.input(shape, name="image"), w.constant(WEIGHTS, "stem.weight"))
    # As `x.view(x.size(0), -1)` is exported.
    sizes = w("Concat", w("Gather", w("Shape", x), [0]), [-1], axis=0)
    return w.model(w("Reshape", w("Relu", x), sizes))


@pytest.mark.parametrize("opset", [9, 11, 13, 21])
def test_opsets(opset):
    check(network(opset=opset).SerializeToString())


@pytest.mark.parametrize(
    ("operator", "attributes"), [("Mul", {"broadcast": 1, "axis": 1}), ("PRelu", {})]
)
def test_the_broadcasts_of_opset_6_are_right_or_refused(operator, attributes):
    def load(shape):
        w = Writer(6)
        return mcutool.load(w.bytes(w(operator, w.input(shape), [1.0, 2, 3], **attributes)))

    (result,) = mcutool.run(load((3, 3)), [np.full((3, 3), -1, np.float32)])
    assert result.tolist() == [[-1, -2, -3]] * 3
    with pytest.raises(mcutool.UnsupportedError, match="of opset 6"):
        load((3, 3, 3, 3))


def test_the_resize_of_opset_10_is_right_or_refused():
    def resize(*scales):
        w = Writer(10)
        return w.bytes(w("Resize", w.input((1, 1, 5, 6)), [1.0, 1, *scales]))

    check(resize(1.5, 0.5))
    with pytest.raises(mcutool.UnsupportedError, match="before opset 11"):
        mcutool.load(resize(1.5, 0.6))


def test_every_command_takes_one(cli):
    onnx.save(network(), "net.onnx")
    np.save("x.npy", np.ones((1, 8, 8, 3), np.float32))
    for command in (
        "run --input x.npy",
        "inspect",
        "generate --cpu cortex-m4 -o c",
        "build --board nrf52",
        "test --board nrf52 --samples 1",
        "profile --board nrf52",
        "report --board nrf52 -o net.html",
        "split --at stem -o parts",
    ):
        name, *options = command.split()
        status, _, error = cli(name, "net.onnx", *options, "--channels-last")
        assert status == 0, error
    assert "--channels-last" in Path("c/net.h").read_text()
    assert cli("convert", "net.onnx", "net.circle", "--channels-last")[0] == 0
    assert mcutool.load("net.circle").inputs[0].shape == (1, 8, 8, 3)


def test_an_open_batch_is_one_unless_told():
    content = network(("batch", 3, 8, 8)).SerializeToString()
    model, batch = check(content), [np.ones((2, 3, 8, 8), np.float32)]
    actual = mcutool.run(model, batch, settings=mcutool.Settings(shapes={"image": (2, 3, 8, 8)}))
    assert_close(actual, reference(content, batch))


def test_pack_reads_one_with_the_librarys_shapes(cli):
    onnx.save(network((1, 3, "height", 8)), "net.onnx")
    options = "--shape", "1,3,8,8", "--updatable", "--cpu", "generic"
    assert cli("generate", "net.onnx", *options, "-o", "c")[0] == 0
    assert cli("pack", "net.onnx", "--for", "c", "-o", "weights.bin")[0] == 0


def test_other_open_axes_are_not_guessed():
    content = network((1, 3, "height", "width")).SerializeToString()
    with pytest.raises(mcutool.UsageError, match=r"--shape 1,3,\?,\?"):
        mcutool.load(content)
    settings = mcutool.Settings(shapes={"in0": (1, 5, 7, 3)}, channels_last=True)
    assert mcutool.compile(
        mcutool.load(content, settings=settings), cpu="generic", settings=settings
    ).outputs[0].shape == (1, 60)


def with_side_file(folder, location="net.data"):
    onnx.save(
        network(),
        folder / "net.onnx",
        save_as_external_data=True,
        location="net.data",
        size_threshold=100,
    )
    model = onnx.load(folder / "net.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    return folder / "net.onnx"


def test_weights_in_a_side_file(tmp_path):
    model = mcutool.load(with_side_file(tmp_path))
    expected = reference(network().SerializeToString(), noise(model))
    assert_close(mcutool.run(model, noise(model)), expected)
    with pytest.raises(mcutool.UsageError):
        mcutool.report(model, tmp_path / "net.data", board="nrf52")


@pytest.mark.parametrize("fault", ["above", "absolute", "link", "missing", "short", "bytes"])
def test_a_side_file_must_be_whole_and_in_the_folder(tmp_path, fault):
    folder, outside = tmp_path / "model", tmp_path / "net.data"
    folder.mkdir()
    path = with_side_file(
        folder, {"above": "../net.data", "absolute": str(outside)}.get(fault, "net.data")
    )
    own = folder / "net.data"
    outside.write_bytes(own.read_bytes())
    if fault in ("link", "missing"):
        own.unlink()
    if fault == "link":
        own.symlink_to(outside)
    if fault == "short":
        own.write_bytes(outside.read_bytes()[:-4])
    with pytest.raises(mcutool.ModelError, match=r"keeps weights in .*net\.data"):
        mcutool.load(path.read_bytes() if fault == "bytes" else path)


def test_all_that_cannot_run_is_named_at_once():
    w = Writer()
    x = w("GridSample", w.input((1, 1, 4, 4)), np.zeros((1, 4, 4, 2)))
    x = w("AveragePool", x, kernel_shape=[2, 2], dilations=[2, 2])
    x = w("Relu", w("Mine", x, domain="org.example"))
    with pytest.raises(mcutool.UnsupportedError) as refusal:
        mcutool.load(w.bytes(w("Det", w("Hardmax", x))))
    for part in "GridSample", "F.interpolate", "dilation", "org.example.Mine", "Hardmax", "Det":
        assert part in refusal.value.cause


def test_an_attribute_that_nothing_heeds_is_refused():
    w = Writer()
    y = w("LSTM", w.input((2, 1, 1)), *np.ones((2, 1, 4, 1)), hidden_size=1, input_forget=1)
    with pytest.raises(mcutool.UnsupportedError, match="input_forget"):
        mcutool.load(w.bytes(y))


@pytest.mark.parametrize(("operator", "attributes"), [("Max", {}), ("Concat", {"axis": 0})])
def test_an_input_that_is_left_out_of_a_list_is_refused(operator, attributes):
    w = Writer()
    x = w.input((2, 3))
    model = w.model(w(operator, x, x, **attributes))
    model.graph.node[0].input[1] = ""
    with pytest.raises(mcutool.ModelError, match="one of its inputs has no name"):
        mcutool.load(model.SerializeToString())


def test_a_function_of_the_file_takes_its_callers_attributes():
    inner = helper.make_node("LeakyRelu", ["a"], ["b"])
    inner.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    inner.attribute[0].ref_attr_name = "slope"
    w = Writer()
    model = w.model(w("Leak", w.input((9,)), domain="own", slope=0.3))
    opsets = list(model.opset_import)
    model.functions.append(
        helper.make_function("own", "Leak", ["a"], ["b"], [inner], opsets, ["slope"])
    )
    model.opset_import.append(helper.make_opsetid("own", 1))
    check(model.SerializeToString())
    model.functions[0].node[0].op_type, model.functions[0].node[0].domain = "Leak", "own"
    with pytest.raises(mcutool.UnsupportedError, match="nested"):
        mcutool.load(model.SerializeToString())


@pytest.mark.parametrize("operator", ["ConstantOfShape", "Expand"])
def test_an_enormous_constant_is_refused_before_it_is_made(operator):
    w = Writer()
    huge = w(operator, *[1.0] * (operator == "Expand"), [2**20, 2**20])
    with pytest.raises(mcutool.UnsupportedError, match="the limit is"):
        mcutool.load(w.bytes(w("Add", w.input((1,)), huge)))


@pytest.mark.parametrize("seed", range(6))
def test_damage_is_run_or_refused(seed):
    random, content = np.random.default_rng(seed), random_model(seed)
    refused = 0
    for _ in range(60):
        damaged = bytearray(content[: random.choice([None, None, random.integers(len(content))])])
        for place in random.integers(len(damaged), size=2) if damaged else ():
            damaged[place] = random.choice([0, 1, 255, random.integers(256)])
        try:
            mcutool.inspect(mcutool.load(bytes(damaged)))
        except mcutool.McutoolError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("name", "inputs", "scopes", "expected"),
    [
        ("node_conv2d", ["x", "w"], "['', 'body', 'body.0', 'conv2d']", "body.0"),
        ("/body/body.0/conv/Conv", ["x", "w"], None, "body.0.conv"),
        ("node_Conv_7", ["x", "head.1.weight"], None, "head.1"),
        ("node_add_1", ["x", "y"], "['', 'add_1']", "add_1"),
        ("/Add", ["x", "y"], None, "Add"),
    ],
)
def test_module_names(name, inputs, scopes, expected):
    node = helper.make_node("Conv", inputs, ["out"], name)
    if scopes:
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    assert layer_name(node) == expected


def test_the_last_layer_keeps_its_module_name_and_the_output_its_own(cli):
    w = Writer()
    y = w("Gemm", w.input((1, 2)), w.constant(np.ones((2, 2)), "fc.weight"))
    onnx.save(w.model(y), "net.onnx")
    listed = json.loads(cli("inspect", "net.onnx", "--json")[1])
    assert (listed["layers"][0]["name"], listed["outputs"][0]["name"]) == ("fc", y)
