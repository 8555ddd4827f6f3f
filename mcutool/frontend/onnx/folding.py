"""Evaluates nodes whose inputs are all constant, with ONNX's own reference implementation."""

import math
from collections.abc import Sequence

import numpy as np
from onnx import helper

from mcutool.frontend.onnx.node import Node
from mcutool.frontend.onnx.protos import array_of, dtype_of
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import Array
from mcutool.ops.refusal import InvalidLayerError, UnsupportedLayerError
from mcutool.support import limits

CONSTANT_ONLY = frozenset(
    """Acos Acosh Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
    BlackmanWindow Compress ConstantOfShape EyeLike HammingWindow HannWindow MelWeightMatrix
    NonZero OneHot Range""".split()  # noqa: SIM905
)
"""Operators that have no converter, and so can only be folded."""
_NO_LARGER_THAN_INPUT = ("Compress", "NonZero")


def fold(node: Node) -> list[OnnxValue]:
    for shape in node.shapes:
        if shape is None and node.proto.op_type not in _NO_LARGER_THAN_INPUT:
            raise UnsupportedLayerError("the size of its output cannot be told beforehand")
        limits.ONNX_ELEMENTS.check(math.prod(shape or ()), "A constant of the model")
    results = evaluate(node, [array_of(each) if each else None for each in node.inputs])
    codes = (helper.np_dtype_to_tensor_dtype(each.dtype) for each in results)
    return list(map(OnnxValue.constant, results, map(dtype_of, codes)))


def evaluate(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    from onnx.reference import ReferenceEvaluator  # It is slow to import, and often not needed.

    given = {name: array for name, array in zip(node.proto.input, arrays, strict=True) if name}
    try:
        results = ReferenceEvaluator(node.proto, opsets={"": node.opset}).run(None, given)
    except (RuntimeError, AssertionError) as error:
        raise InvalidLayerError("its constant inputs do not suit it") from error
    return [np.asarray(each) for each in results]
