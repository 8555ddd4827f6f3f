"""Whole graphs against onnxruntime, and as other runtimes see them once they are converted."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import mcutool
from benchmarks import formats
from tests.frontend.onnx.models import Writer, assert_close, check, noise, reference
from tests.frontend.onnx.random_graphs import random_model

RANDOM = np.random.default_rng(0)
LAST = mcutool.Settings(channels_last=True)


def weights(*shape):
    return RANDOM.standard_normal(shape) / 2


def operators(model):
    return [layer.operator for layer in mcutool.inspect(model).layers]


def in_litert(model, inputs, folder):
    mcutool.save(model, folder / "model.tflite")
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runtime = Interpreter(str(folder / "model.tflite"), experimental_op_resolver_type=kernels)
    runtime.allocate_tensors()
    for _ in range(2):  # Nothing may pass from the first inference to the second.
        for port, values in zip(runtime.get_input_details(), inputs, strict=True):
            runtime.set_tensor(port["index"], values)
        runtime.invoke()
    return [runtime.get_tensor(port["index"]) for port in runtime.get_output_details()]


@pytest.mark.parametrize("seed", range(120))
def test_a_random_graph_agrees_here_and_in_litert(seed, tmp_path):
    content = random_model(seed)
    model = check(content)
    assert_close(in_litert(model, noise(model), tmp_path), reference(content, noise(model)))


@pytest.mark.parametrize("seed", range(200, 240))
def test_channels_last_only_moves_the_second_axis(seed):
    content = random_model(seed)
    plain, moved = mcutool.load(content), mcutool.load(content, settings=LAST)
    (sample,) = noise(plain)
    expected = reference(content, [sample])
    # Where the shapes do not tell whether an axis moved, either may be right.
    layouts = [
        each for each in (sample, np.moveaxis(sample, 1, -1)) if each.shape == moved.inputs[0].shape
    ]
    assert any(
        all(
            any(
                have.shape == form.shape and np.allclose(have, form, 1e-3, 1e-3)
                for form in (want, np.moveaxis(want, 1, -1))
            )
            for have, want in zip(mcutool.run(moved, given), expected, strict=True)
        )
        for given in layouts
    )


def residual_network(shape):
    w, axes = Writer(), len(shape) - 2
    x = w("Conv", w.input(shape), weights(4, shape[1], *[3] * axes), pads=[1] * 2 * axes)
    y = w("Concat", w("Relu", x), w("Conv", x, weights(2, 4, *[1] * axes)), axis=1)
    y = w("Mul", y, w("Sigmoid", w("GlobalAveragePool", y)))
    return w.bytes(w("Add", x, w("Softmax", w("Slice", y, [1], [5], [1]), axis=1)))


@pytest.mark.parametrize("shape", [(1, 3, 6, 5), (1, 3, 9)])
def test_transposes_are_at_the_ports_only_and_go_with_channels_last(shape):
    content = residual_network(shape)
    model, moved = check(content), mcutool.load(content, settings=LAST)
    assert operators(model).count("TRANSPOSE") == 2
    assert "TRANSPOSE" not in operators(moved)
    (sample,) = noise(model)
    expected = np.moveaxis(reference(content, [sample])[0], 1, -1)
    assert_close(mcutool.run(model, np.moveaxis(sample, 1, -1), settings=LAST), [expected])


def cell(operator="GRU", gates=3, steps=1):
    w = Writer()
    x, h = w.input((steps, 1, 3), name="x"), w.input((1, 1, 4), name="h=0")
    options = {"linear_before_reset": 1} if operator == "GRU" else {}
    arrays = weights(1, 4 * gates, 3), weights(1, 4 * gates, 4), weights(1, 8 * gates)
    y, last = w(operator, x, *arrays, "", h, hidden_size=4, outputs=2, **options)
    return w, y, last


def test_a_series_for_a_recurrent_layer_has_its_channels_last_already():
    w, y, _ = cell(steps=5)
    assert mcutool.load(w.bytes(y), settings=LAST).inputs[0].shape == (5, 1, 3)


def test_a_gru_keeps_only_the_step_that_is_read():
    w, y, _ = cell(steps=50)
    assert mcutool.inspect(check(w.bytes(w("Gather", y, -1)))).layers[-2].outputs[0].shape[0] == 1
    check(w.bytes(w("Gather", y, -2)))


@pytest.mark.parametrize("on", ["sim", "host"])
@pytest.mark.parametrize(("operator", "gates"), [("GRU", 3), ("RNN", 1)])
def test_a_tie_keeps_the_state_between_inferences(operator, gates, on):
    w, y, last = cell(operator, gates)
    content, steps = w.bytes(w("Neg", y), last), weights(6, 1, 1, 3).astype(np.float32)
    state, expected = np.zeros((1, 1, 4), np.float32), []
    for step in steps:
        result, state = reference(content, [step, state])
        expected.append(result)
    model = mcutool.load(content, settings=mcutool.Settings(tie=["out1=h=0"]))
    assert (len(model.inputs), len(model.outputs)) == (1, 1)
    assert_close(mcutool.run(model, steps, on=on), [np.stack(expected)])


@pytest.mark.parametrize(
    ("ties", "message"),
    [(["out0=in0"], "same type and shape"), (["h=0"], "OUTPUT=INPUT"), (["out1=in1"] * 2, "twice")],
)
def test_a_wrong_tie_is_explained(ties, message):
    w, y, last = cell()
    with pytest.raises(mcutool.UsageError, match=message):
        mcutool.load(w.bytes(y, last), settings=mcutool.Settings(tie=ties))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_branch_reads_what_lies_outside_it(sign, tmp_path):
    w, first, second = Writer(), Writer(prefix="a"), Writer(prefix="b")
    x = w("Conv", w.input((1, 2, 3, 3)), np.abs(weights(3, 2, 1, 1)))
    branches = {"then_branch": first.graph(first("Mul", x, weights(3, 1, 1)))}
    branches["else_branch"] = second.graph(second("Identity", x))
    content = w.bytes(w("If", w("Greater", w("ReduceSum", x, keepdims=0), 0.0), **branches))
    inputs = [sign * np.abs(weights(1, 2, 3, 3)).astype(np.float32)]
    assert_close(in_litert(check(content, inputs), inputs, tmp_path), reference(content, inputs))


@pytest.mark.parametrize("kind", ["counted", "conditional", "both", "given"])
def test_a_loop_carries_values_and_stacks_them(kind, tmp_path):
    w, body = Writer(), Writer(prefix="b")
    x, count = w.input((5, 3)), w.input((), np.int64)
    counter, again, total = body.input((), np.int64), body.input((), bool), body.input((3,))
    row = body("Gather", x, body("Mod", counter, 5))
    total = body("Add", total, body("Abs", row))
    is_small = body("Less", body("ReduceSum", total, keepdims=0), 6.0)
    stacked = [body("Neg", total)] if kind == "counted" else []
    graph = body.graph(body("Identity", again) if stacked else is_small, total, *stacked)
    limit = {"counted": 4, "conditional": "", "both": 2, "given": count}[kind]
    results = w("Loop", limit, True, np.zeros(3), body=graph, outputs=1 + len(stacked))
    content, inputs = w.bytes(*results), [weights(5, 3).astype(np.float32), np.array(3)]
    assert_close(in_litert(check(content, inputs), inputs, tmp_path), reference(content, inputs))


def test_a_pool_along_the_first_of_three_axes():
    w = Writer()
    check(
        w.bytes(
            w("AveragePool", w.input((1, 1, 6, 3, 2)), kernel_shape=[3, 1, 1], pads=[1, 0, 0] * 2)
        )
    )


def test_gelu_of_an_older_opset_is_one_layer():
    w = Writer(13)
    x = w.input((2, 50))
    gate = w("Add", w("Erf", w("Div", x, np.sqrt(2))), 1.0)
    assert operators(check(w.bytes(w("Mul", w("Mul", x, gate), 0.5)))) == ["GELU"]
    assert "GELU" not in operators(check(w.bytes(w("Mul", w("Mul", x, gate), 0.4))))


@pytest.mark.parametrize("name", formats.NETWORKS)
def test_onnx_costs_no_more_than_tflite(name):
    ours, theirs = formats.costs(name)
    assert 0 < ours.cycles <= formats.ALLOWANCE * theirs.cycles
    assert ours.ram_bytes <= formats.ALLOWANCE * theirs.ram_bytes


@pytest.mark.parametrize("shape", [(), (1,), (1, 1, 1)])
def test_one_number_broadcasts_against_a_constant(shape):
    w = Writer()
    x = w.input(shape)
    chosen = w("Where", w("Less", x, 0.0), weights(2, 3), weights(2, 3))
    check(w.bytes(w("Add", x, weights(3)), w("Div", weights(2, 3), x), chosen))


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
def test_a_softmax_of_constants_follows_the_opset(operator, opset):
    w = Writer(opset)
    x, shares = w.input((2, 3, 4)), w(operator, weights(2, 3, 4), axis=1)
    check(w.bytes(w("Add", w(operator, x), shares)))


def test_a_constant_is_padded():
    w = Writer()
    check(w.bytes(w("Add", w.input((3, 3)), w("Pad", weights(2, 3), [1, -1, 0, 1]))))


def test_a_pool_on_which_runtimes_differ_is_refused():
    def pool(size):
        w, attributes = Writer(), {"auto_pad": "VALID", "ceil_mode": 1, "strides": [2]}
        return w.bytes(w("MaxPool", w.input((1, 1, size)), kernel_shape=[2], **attributes))

    check(pool(4))
    with pytest.raises(mcutool.UnsupportedError, match="state the pads"):
        mcutool.load(pool(5))
