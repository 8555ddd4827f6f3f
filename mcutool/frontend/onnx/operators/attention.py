"""Scaled dot-product attention, as one node."""

import math

import numpy as np

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.operators.activations import scaled
from mcutool.frontend.onnx.operators.products import matmul
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import SoftmaxOptions
from mcutool.ops.refusal import UnsupportedLayerError

_MASK, _PAST_KEYS, _PAST_VALUES, _LENGTHS = 3, 4, 5, 6
_LEAST = float(np.finfo(np.float32).min)


@converts("Attention", folds=False)
def _attention(node: Node, b: OnnxBuilder) -> list[OnnxValue | None]:
    node.ignore("softmax_precision", "qk_matmul_output_mode")  # That output is refused.
    if node.optional(_LENGTHS):
        raise UnsupportedLayerError("lengths of the keys are not supported; give a mask")
    queries = _by_head(b, node.x, node.get("q_num_heads"))
    new = (_by_head(b, node.input(n), node.get("kv_num_heads")) for n in (1, 2))
    pasts = map(node.optional, (_PAST_KEYS, _PAST_VALUES))
    keys, values = (b.concatenate([p, n] if p else [n], 2) for p, n in zip(pasts, new, strict=True))
    (batch, heads, rows, depth), (_, groups, columns, _) = queries.shape, keys.shape
    # The heads that share keys are more rows of one product.
    grouped = b.reshape(queries, (batch, groups, -1, depth))
    scores = matmul(b, grouped, keys.transposed((0, 1, 3, 2)))
    scores = scaled(b, scores, node.get("scale", 1 / math.sqrt(depth)))
    if cap := node.get("softcap"):
        scores = scaled(b, b.elementwise("TANH", scaled(b, scores, 1 / cap)), cap)
    shares = _softmax(node, b, b.reshape(scores, (batch, heads, rows, columns)))
    result = matmul(b, b.reshape(shares, (batch, groups, -1, columns)), values)
    result = b.reshape(result, (batch, heads, rows, -1))
    if node.x.rank == 3:
        result = b.reshape(result.transposed((0, 2, 1, 3)), (batch, rows, -1))
    return [result, keys, values]


def _by_head(b: OnnxBuilder, x: OnnxValue, heads: int) -> OnnxValue:
    return x if x.rank == 4 else b.reshape(x, (*x.shape[:2], heads, -1)).transposed((0, 2, 1, 3))


def _softmax(node: Node, b: OnnxBuilder, scores: OnnxValue) -> OnnxValue:
    """A row that may attend to nothing gives zeros."""
    call, mask = node.environment.call, node.optional(_MASK)
    zero, least = (OnnxValue.constant(each, DType.FLOAT32) for each in (0, _LEAST))
    if mask and mask.shape[-1] != scores.shape[-1]:
        raise UnsupportedLayerError("its mask must cover all the keys")
    if mask and mask.dtype is DType.BOOL:
        mask = call("Where", [mask, zero, least], {})
    if node.get("is_causal"):
        past = node.input(_PAST_KEYS).shape[2] if node.optional(_PAST_KEYS) else 0
        is_seen = OnnxValue.constant(np.tri(scores.shape[2], scores.shape[3], past, dtype=bool))
        mask = call("Where", [is_seen, mask or zero, least], {})
    if mask is None:
        return b.along("SOFTMAX", scores, -1, SoftmaxOptions())
    shares = b.along("SOFTMAX", b.elementwise("ADD", scores, mask), -1, SoftmaxOptions())
    best = call("ReduceMax", [mask, OnnxValue.constant([-1], DType.INT64)], {})
    attends = call("Greater", [best, least], {})
    if attends.is_constant and attends.array.all():
        return shares
    return b.elementwise("SELECT_V2", attends, shares, 0)
