"""Quantised operators, as float ones between conversions.

That is how ONNX defines them. A transform then takes the conversions out from between layers.
"""

from dataclasses import replace

import numpy as np

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.protos import dtype_of, operator_name
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import Array, DType, Quantization, Tensor
from mcutool.ops.refusal import UnsupportedLayerError, require

_ACTIVATIONS = (DType.INT8, DType.UINT8, DType.INT16)
_FLOAT = Tensor("", DType.FLOAT32, ())
_QLINEAR = {
    f"com.microsoft.QLinear{name}": name
    for name in ("Add", "Mul", "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")
} | {"QLinearMatMul": "MatMul"}


def _parameters(node: Node) -> tuple[Array, Array]:
    """The scales and the zero points, shaped to broadcast against the input."""
    x, scales = node.x, node.constant(1, "scale")
    zeros = node.constant(2, "zero point") if node.optional(2) else np.zeros(scales.shape, int)
    if scales.dtype != np.float32:
        raise UnsupportedLayerError(f"a scale of {scales.dtype} is not supported")
    require(np.all(np.isfinite(scales) & (scales > 0)), "its scales must be positive")
    block = node.get("block_size")
    if scales.size == 1:
        node.ignore("axis")
        return scales.reshape(()), zeros.reshape(())
    axis = node.axis(default=1)
    if block:
        blocks = np.arange(x.shape[axis]) // block
        return scales.take(blocks, axis), zeros.take(blocks, axis)
    shape = (x.shape[axis], *[1] * (x.rank - axis - 1))
    return scales.reshape(shape), np.broadcast_to(zeros.ravel(), scales.size).reshape(shape)


@converts("QuantizeLinear", "com.microsoft.QuantizeLinear", folds=False)
def _quantize(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("saturate")  # It is for 8-bit floats.
    (scales, zeros), zero, stated = _parameters(node), node.optional(2), node.get("output_dtype")
    dtype = zero.dtype if zero else dtype_of(stated) if stated else DType.UINT8
    if node.x.is_constant:
        steps = np.rint(node.x.array / scales) + zeros
        require(not np.isnan(steps).any(), "its input is not a number")
        return OnnxValue.constant(steps.clip(*dtype.limits), dtype)
    if dtype not in _ACTIVATIONS or scales.ndim:
        raise UnsupportedLayerError("activations must be int8, uint8 or int16, with one scale")
    like = Tensor("", dtype, (), Quantization.of(scales, zeros))
    return replace(node.x, tensor=b.convert(b.retyped(node.x, DType.FLOAT32).tensor, like))


@converts("DequantizeLinear", "com.microsoft.DequantizeLinear", folds=False)
def _dequantize(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, (scales, zeros) = node.x, _parameters(node)
    if x.is_constant and node.get("block_size"):
        return OnnxValue.constant((x.array.astype(int) - zeros) * scales, DType.FLOAT32)
    quantization = Quantization.of(scales.ravel(), zeros.ravel(), x.rank - scales.ndim)
    if x.is_constant:
        return replace(b.retyped(x, x.dtype, quantization), is_dequantized=True)
    if scales.ndim or x.dtype not in _ACTIVATIONS:
        steps = b.elementwise("SUB", b.retyped(x, DType.FLOAT32), zeros)
        return b.elementwise("MUL", steps, scales)
    return replace(x, tensor=b.convert(b.retyped(x, x.dtype, quantization).tensor, _FLOAT))


def _real(node: Node, first: int, axis: int = 0) -> OnnxValue:
    """Of the input `first`, which its scale and its zero point follow."""
    inputs = [node.optional(first + n) for n in range(3)]
    return node.environment.call("DequantizeLinear", inputs, {"axis": axis})


def _integers(node: Node, result: OnnxValue, scale: int) -> OnnxValue:
    inputs = [result, node.input(scale), node.optional(scale + 1)]
    return node.environment.call("QuantizeLinear", inputs, {})


def _passed_on(node: Node) -> dict[str, object]:
    """The attributes that the file states, which the float operator has too."""
    names = (each.name for each in node.proto.attribute if each.name != "channels_last")
    if node.get("channels_last"):
        raise UnsupportedLayerError("give the model as it was before onnxruntime optimised it")
    return {name: node.get(name) for name in names}


def _bias(node: Node, index: int) -> OnnxValue | None:
    """It is in the scale of the sums."""
    if node.optional(index) is None:
        return None
    scales = node.constant(1, "scale").ravel() * node.constant(4, "scale").ravel().astype(float)
    return OnnxValue.constant(node.constant(index, "bias") * scales, DType.FLOAT32)


@converts(*_QLINEAR, folds=False)
def _qlinear(node: Node, b: OnnxBuilder) -> OnnxValue:
    operator = _QLINEAR[operator_name(node.proto)]
    count = 2 if operator in ("Add", "Mul", "MatMul") else 1
    # MatMul may have a scale for each row on the left, and for each column on the right.
    inputs = [_real(node, 3 * n, n - 2) for n in range(count)]
    return _integers(node, node.environment.call(operator, inputs, _passed_on(node)), 3 * count)


@converts("QLinearConv", folds=False)
def _qlinear_convolution(node: Node, b: OnnxBuilder) -> OnnxValue:
    inputs = [_real(node, 0), _real(node, 3), _bias(node, 8)]
    return _integers(node, node.environment.call("Conv", inputs, _passed_on(node)), 6)


@converts("com.microsoft.QGemm", folds=False)
def _qgemm(node: Node, b: OnnxBuilder) -> OnnxValue:
    inputs = [_real(node, 0), _real(node, 3, 0 if node.get("transB") else 1), _bias(node, 6)]
    attributes = _passed_on(node) | {"beta": node.get("alpha", 1.0)}
    result = node.environment.call("Gemm", inputs, attributes)
    return _integers(node, result, 7) if node.optional(7) else result


@converts("com.microsoft.QLinearConcat", folds=False)
def _qlinear_concatenation(node: Node, b: OnnxBuilder) -> OnnxValue:
    parts = [_real(node, first) for first in range(2, len(node.inputs), 3)]
    return _integers(node, b.concatenate(parts, node.axis(parts[0].rank)), 0)


@converts("com.microsoft.QLinearSoftmax", folds=False)
def _qlinear_softmax(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, axis = _real(node, 0), node.axis(default=-1)
    flat = b.reshape(x, (*x.shape[:axis], -1)) if node.get("opset", 13) < 13 else x
    return _integers(
        node, b.reshape(node.environment.call("Softmax", [flat], {"axis": axis}), x.shape), 3
    )
