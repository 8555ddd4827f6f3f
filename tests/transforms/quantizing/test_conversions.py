"""Quantised ONNX files run on integers, and give what onnxruntime gives with no optimisation."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import mcutool
from mcutool.frontend.model import graph_of
from mcutool.ir.graph import DType
from tests.helpers.needs import need_module
from tests.helpers.oracles import run_litert

IMAGE = (1, 4, 7, 6)


class Net:
    """Writes ONNX nodes. `q` puts a pair of conversions on a value."""

    def __init__(self, dtype=np.int8, shape=IMAGE):
        self.nodes, self.constants, self.dtype, self.shape = [], [], dtype, shape
        self.random = np.random.default_rng(1)
        self.step = None

    def __call__(self, operator, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def q(self, x, low=-4, high=4):
        limits = np.iinfo(self.dtype)
        self.step = (high - low) / (limits.max - limits.min)
        scaling = self.step, self.dtype(round(limits.min - low / self.step))
        return self("DequantizeLinear", self("QuantizeLinear", x, *scaling), *scaling)

    def normal(self, *shape):
        return self.random.normal(size=shape)

    def weights(self, *shape, axis=0, zero=None):
        """Symmetric int8 for each channel, or uint8 with that zero point or those."""
        values = self.random.integers(-127, 128, shape).astype(np.int8)
        if zero is None:
            scales = self.random.uniform(0.001, 0.003, shape[axis])
            return self("DequantizeLinear", values, scales, axis=axis)
        scales = np.full(np.shape(zero), 0.002)
        return self("DequantizeLinear", values.view(np.uint8), scales, np.uint8(zero), axis=axis)

    def conv(self, x, **attributes):
        return self("Conv", x, self.weights(4, 4, 3, 3), self.normal(4), pads=[1] * 4, **attributes)

    def model(self, output, inputs=("x",)):
        ports = [
            helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, self.shape) for n in inputs
        ]
        graph = helper.make_graph(self.nodes, "net", ports, [], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
        model.graph.output.extend(each for each in inferred if each.name == output)
        return model


def batch_norm(n, x):
    return n("BatchNormalization", x, n.normal(4), n.normal(4), n.normal(4), np.full(4, 2.0))


def trained(n, x):
    """As PyTorch writes a convolution with batch norm, in a range of seven bits."""
    y = batch_norm(n, n("Add", n("Div", n.conv(x), n.normal(1, 4, 1, 1) + 3), n.normal(4, 1, 1)))
    n.step, zero = 0.05, n.dtype(40)
    clamped = n("Clip", n("QuantizeLinear", y, n.step, zero), n.dtype(0), n.dtype(100))
    return n("DequantizeLinear", clamped, n.step, zero)


def pool(operator, **more):
    return lambda n, x: n.q(n(operator, x, kernel_shape=[3, 3], strides=[2, 2], **more), -2, 3)


def unary(operator, low=-4, high=4, **attributes):
    return lambda n, x: n.q(n(operator, x, **attributes), low, high)


NARROW = {
    "padded convolution": lambda n, x: n.q(n.conv(x, strides=[2, 2])),
    "grouped convolution": lambda n, x: n.q(n("Conv", x, n.weights(6, 2, 3, 3), group=2)),
    "depthwise": lambda n, x: n.q(n("Conv", x, n.weights(8, 1, 3, 3), group=4)),
    "transposed": lambda n, x: n.q(
        n("ConvTranspose", x, n.weights(4, 3, 3, 3, axis=1), strides=[2, 2], pads=[1] * 4)
    ),
    "relu before the conversion": lambda n, x: n.q(n("Relu", n.conv(x)), -1, 4),
    "clip before the conversion": lambda n, x: n.q(n("Clip", n.conv(x), -0.7, 1.3)),
    "batch norm after weights": lambda n, x: n.q(n("Relu", batch_norm(n, n.conv(x)))),
    "quantisation-aware training": trained,
    "matmul and add": lambda n, x: n.q(
        n("Add", n("MatMul", x, n.weights(6, 5, axis=1)), n.normal(5))
    ),
    "gemm": lambda n, x: n.q(
        n("Gemm", n("Flatten", x), n.weights(5, 168), n.normal(5), transB=1, alpha=0.5)
    ),
    "asymmetric weights": lambda n, x: n.q(n("Conv", x, n.weights(4, 4, 3, 3, zero=100))),
    "uint8 weights about 128": lambda n, x: n.q(n("Conv", x, n.weights(4, 4, 3, 3, zero=128))),
    "hard sigmoid": unary("HardSigmoid", 0, 1),
    "hard swish": unary("HardSwish", -0.4, 4),
    "sigmoid": unary("Sigmoid", 0, 0.3),
    "tanh": unary("Tanh", -0.9, 1),
    "softmax": unary("Softmax", 0, 0.4),
    "log softmax": unary("LogSoftmax", -9, 0),
    "leaky relu": unary("LeakyRelu", alpha=0.2),
    "negation": unary("Neg"),
    "global average": unary("GlobalAveragePool", -1, 1),
    "maximum at edges": pool("MaxPool", pads=[1] * 4),
    "average at edges": pool("AveragePool", pads=[1] * 4),
    "average with padding": pool("AveragePool", pads=[1] * 4, count_include_pad=1),
    "concatenation": lambda n, x: n.q(n("Concat", x, n.q(n.conv(x), -1, 2), axis=1), -3, 5),
    "movement": lambda n, x: n.q(n.conv(n("Transpose", x, perm=[0, 1, 3, 2]))),
    "attention": lambda n, x: n.q(n("MatMul", x, n("Transpose", x, perm=[0, 1, 3, 2])), -30, 40),
}
WIDE = {
    "mean with no conversion": lambda n, x: n.q(
        n("MatMul", n("ReduceMean", x, [2], keepdims=0), n.weights(6, 5, axis=1)), -1, 1
    ),
    "residual with no conversion": lambda n, x: n.q(n("Relu", n("Add", n.conv(x), x))),
    "swish": lambda n, x: n.q(n("Mul", x, n("Sigmoid", x)), -0.3, 4),
    "batch norm": lambda n, x: n.q(batch_norm(n, x)),
    "layer norm": lambda n, x: n.q(n("LayerNormalization", x, n.normal(6), n.normal(6))),
    "instance norm": lambda n, x: n.q(n("InstanceNormalization", x, n.normal(4), n.normal(4))),
    "group norm": lambda n, x: n.q(
        n("GroupNormalization", x, n.normal(4), n.normal(4), num_groups=2)
    ),
    "prelu": lambda n, x: n.q(n("PRelu", x, n.normal(4, 1, 1))),
    "softplus": unary("Softplus", 0, 4),
    "bilinear": lambda n, x: n.q(n("Resize", x, "", [1.0, 1, 2, 2], mode="linear"), -2, 2),
}
CASES = NARROW | WIDE


def samples_for(shape):
    random = np.random.default_rng(2)
    return [(random.normal(size=shape) * size).astype(np.float32) for size in (0.1, 0.5, 1, 2)]


def reference(content, samples):
    runtime = need_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(content, options)
    return np.stack([session.run(None, {"x": each})[0] for each in samples])


def float_layers(graph):
    """Less the conversions and the movement at the ports."""
    found = [e.operator for e in graph.layers if e.outputs[0].dtype is DType.FLOAT32]
    found = [each for each in found if each not in ("TRANSPOSE", "RESHAPE")]
    return found[:-1] if found[-1:] == ["DEQUANTIZE"] else found


def check(model, tolerance, tmp_path, samples=None):
    """Gives the graph as it is read, and as it is written for LiteRT."""
    path, samples = tmp_path / "net.onnx", samples or samples_for(IMAGE)
    onnx.save(model, path)
    want = reference(path.read_bytes(), samples)
    np.testing.assert_allclose(mcutool.run(path, np.stack(samples))[0], want, 0, tolerance)
    mcutool.convert(path, tmp_path / "net.tflite")
    written = graph_of(tmp_path / "net.tflite")
    got = [each for (each,) in run_litert(written, [[each] for each in samples])]
    np.testing.assert_allclose(got, want, 0, tolerance)
    return graph_of(path), written


def built(case, dtype=np.int8):
    net = Net(dtype)
    return net.model(case(net, net.q("x"))), net.step


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("name", CASES)
def test_a_node_between_conversions_runs_on_integers(name, dtype, tmp_path):
    model, step = built(CASES[name], dtype)
    graph, written = check(model, 1.01 * step, tmp_path)
    assert float_layers(graph) == float_layers(written) == []
    types = {layer.outputs[0].dtype for layer in graph.layers}
    assert (DType.INT16 in types) == (name in WIDE)
    assert (DType.UINT8 in types) == (name == "asymmetric weights")


@pytest.mark.parametrize(
    "name", ["padded convolution", "relu before the conversion", "gemm", "concatenation", "sigmoid"]
)
def test_int16_activations_keep_their_zero_points(name, tmp_path):
    model, step = built(CASES[name], np.int16)
    graph, written = check(model, 16 * step, tmp_path)
    assert float_layers(graph) == float_layers(written) == []


def test_a_negative_gain_folds_into_unsigned_weights_whose_zero_point_is_zero(tmp_path):
    def case(n, x):
        weights = n("DequantizeLinear", np.full((4, 4, 1, 1), 90, np.uint8), 0.002, np.uint8(0))
        return n.q(n("Mul", n("Conv", x, weights), -1.5))

    model, step = built(case)
    check(model, 1.01 * step, tmp_path)


def test_a_zero_point_for_each_channel_is_float_only_in_litert(tmp_path):
    model, step = built(lambda n, x: n.q(n("Conv", x, n.weights(2, 4, 3, 3, zero=[90, 140]))))
    graph, written = check(model, 1.01 * step, tmp_path)
    assert (float_layers(graph), float_layers(written)) == ([], ["DEQUANTIZE", "CONV_2D"])


@pytest.mark.parametrize(
    ("case", "kept"),
    [
        (lambda n, x: n.q(n("Conv", x, n.normal(4, 4, 1, 1))), "CONV_2D"),
        (
            lambda n, x: n.q(n("Softmax", n("Add", x, np.float32([0, 0, 0, 0, -1e9, 0]))), 0, 1),
            "ADD",
        ),
        (
            lambda n, x: n.q(n("Softmax", n("Where", np.arange(6) < 2, x, -np.inf)), 0, 1),
            "SOFTMAX",
        ),
    ],
    ids=["float weights", "a mask that is added", "a mask that selects"],
)
def test_a_layer_stays_float_where_integers_would_be_wrong(case, kept, tmp_path):
    model, step = built(case)
    assert kept in float_layers(check(model, 1.01 * step, tmp_path)[0])


@pytest.mark.parametrize(("dtype", "steps"), [(np.int8, 1.01), (np.int16, 16)])
@pytest.mark.parametrize("after_product", [False, True])
def test_a_norm_is_right_on_rows_of_a_few_steps(dtype, steps, after_product, tmp_path):
    def case(n, x):
        x = n("MatMul", x, n.weights(6, 6, axis=1)) if after_product else x
        return n.q(n("LayerNormalization", x, np.ones(6), epsilon=1e-12))

    model, step = built(case, dtype)
    random = np.random.default_rng(3)
    samples = [(random.integers(-n, n + 1, IMAGE) * step).astype(np.float32) for n in (1, 2, 8)]
    check(model, steps * step, tmp_path, samples)


def test_minus_infinity_saturates_in_the_type_of_the_result(tmp_path):
    model, step = built(lambda n, x: n.q(n("Pad", x, [0, 0, 0, 1] * 2, -np.inf), -16, 16))
    assert float_layers(check(model, 1.01 * step, tmp_path)[0]) == []


@pytest.mark.parametrize("operator", ["Greater", "LessOrEqual", "Equal"])
def test_comparisons_are_exact(operator, tmp_path):
    net = Net(shape=(1, 256))
    values = np.arange(-128, 128, dtype=np.float32)[None] / 1024
    bounds = values + net.random.integers(-1, 2, 256) / 4096
    truths = net(operator, net.q("x", -128 / 1024, 127 / 1024), bounds)
    check(net.model(net("Cast", truths, to=onnx.TensorProto.FLOAT)), 0, tmp_path, [values])


def test_tied_state_stays_float_in_a_file_for_litert(tmp_path):
    net = Net()
    total = net("Add", net.q("x"), net.q("state"))
    result = net.q(net("Sigmoid", net.q(total)), 0, 0.9)
    model = net.model(result, inputs=("x", "state"))
    model.graph.node.append(helper.make_node("Identity", [result], ["next"]))
    model.graph.output.append(helper.make_tensor_value_info("next", onnx.TensorProto.FLOAT, IMAGE))
    onnx.save(model, tmp_path / "net.onnx")
    settings, samples = mcutool.Settings(tie=["next=state"]), np.stack(samples_for(IMAGE))
    mcutool.convert(tmp_path / "net.onnx", tmp_path / "net.tflite", settings=settings)
    want = mcutool.run(tmp_path / "net.onnx", samples, settings=settings)[0]
    got = run_litert(graph_of(tmp_path / "net.tflite"), [[each] for each in samples])
    np.testing.assert_allclose([each for (each,) in got], want, 0, 2.01 * net.step)


def test_uint8_ports_keep_their_type_round_int8_layers(tmp_path):
    net = Net(np.uint8)
    x = net("DequantizeLinear", "x", 0.03, np.uint8(120))
    model = net.model(net("QuantizeLinear", net.conv(x), 0.04, np.uint8(100)))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    samples = list(net.random.integers(0, 256, (3, *IMAGE), np.uint8))
    graph, _ = check(model, 1, tmp_path, samples)
    assert [tensor.dtype for tensor in graph.ports] == [DType.UINT8] * 2
    assert [e.output.dtype for e in graph.layers if e.operator == "CONV_2D"] == [DType.INT8]


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(
    ("activations", "weights"), [("QInt8", "QInt8"), ("QUInt8", "QInt8"), ("QUInt8", "QUInt8")]
)
def test_files_from_the_quantiser_of_onnxruntime(form, activations, weights, tmp_path):
    tool, n, samples = need_module("onnxruntime.quantization"), Net(), samples_for(IMAGE)
    x = n("Relu", n("Conv", "x", n.normal(4, 4, 3, 3) / 6, n.normal(4), pads=[1] * 4))
    x = n("MaxPool", n("Add", x, "x"), kernel_shape=[2, 2])
    x = n("GlobalAveragePool", n("Concat", x, n("Mul", x, n("Sigmoid", x)), axis=1))
    onnx.save(n.model(n("Gemm", n("Flatten", x), n.normal(8, 5), n.normal(5))), tmp_path / "f.onnx")

    class Reader:
        feeds = iter({"x": each} for each in samples)

        def get_next(self):
            return next(self.feeds, None)

    tool.quantize_static(
        tmp_path / "f.onnx",
        tmp_path / "q.onnx",
        Reader(),
        quant_format=tool.QuantFormat[form],
        activation_type=tool.QuantType[activations],
        weight_type=tool.QuantType[weights],
    )
    model = onnx.load(tmp_path / "q.onnx")
    scale = model.graph.node[-1].input[1]
    (step,) = (numpy_helper.to_array(e) for e in model.graph.initializer if e.name == scale)
    graph, written = check(model, 1.01 * step, tmp_path)
    assert float_layers(graph) == float_layers(written) == []
