"""Writes small ONNX models, and runs them in onnxruntime."""

import itertools

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import mcutool


class Writer:
    """Calling it adds a node. An argument that is not a name becomes a constant."""

    def __init__(self, opset=20, prefix="t"):
        self.opset, self.nodes, self.constants, self.inputs = opset, [], [], []
        self._names = (f"{prefix}{number}" for number in itertools.count())

    def input(self, shape, dtype=np.float32, name=None):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name or next(self._names), code, shape))
        return self.inputs[-1].name

    def constant(self, values, name=None):
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, name or next(self._names)))
        return self.constants[-1].name

    def __call__(self, operator, *inputs, outputs=None, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [next(self._names) for _ in range(outputs or 1)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results if outputs else results[0]

    def graph(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "graph", self.inputs, declared, self.constants)

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=10)

    def bytes(self, *outputs):
        return self.model(*outputs).SerializeToString()


def reference(content, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(content, options)
    names = (each.name for each in session.get_inputs())
    return session.run(None, dict(zip(names, inputs, strict=True)))


def noise(model, seed=0):
    random = np.random.default_rng(seed)
    return [random.standard_normal(each.shape).astype(each.dtype) for each in model.inputs]


def assert_close(actual, expected):
    for have, want in zip(actual, expected, strict=True):
        assert (have.shape, have.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(have, want, 1e-4, 1e-4 * np.abs(want).max(initial=1))


def check(content, inputs=None):
    model = mcutool.load(content)
    inputs = noise(model) if inputs is None else inputs
    assert_close(mcutool.run(model, inputs), reference(content, inputs))
    return model
