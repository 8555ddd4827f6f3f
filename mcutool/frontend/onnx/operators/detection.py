"""TopK and NonMaxSuppression."""

import math
from dataclasses import replace

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.frontend.types import constant, indices, typed
from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.custom import SuppressionByClassOptions
from mcutool.transforms.axes import with_last


def _reversed_order(b: OnnxBuilder, x: OnnxValue) -> OnnxValue:
    """Its own inverse. Integers are complemented, since the least has no negative."""
    if x.dtype.is_float:
        return b.elementwise("NEG", x)
    wide = b.retyped(x, DType.INT64 if x.dtype is DType.INT64 else DType.INT32)
    return b.retyped(b.elementwise("SUB", -1, wide), x.dtype)


@converts("TopK", folds=False)
def _top_k(node: Node, b: OnnxBuilder) -> list[OnnxValue]:
    node.ignore("sorted")
    is_largest, order = node.get("largest", 1), with_last(node.x.order, node.axis(default=-1))
    source = b.arranged(b.plain(node.x) if is_largest else _reversed_order(b, node.x), order)
    inputs = source, indices((node.listed(1, "k") or [-1])[0])
    found = b.add(Layer("TOPK_V2", inputs, (source, typed("int32"))))
    values, places = (OnnxValue.of(each, order) for each in found)
    return [values if is_largest else _reversed_order(b, values), b.retyped(places, DType.INT64)]


@converts("NonMaxSuppression", folds=False)
def _suppression(node: Node, b: OnnxBuilder) -> OnnxValue:
    def limit(index: int, default: float) -> Tensor:
        return b.arranged(given) if (given := node.optional(index)) else constant(default)

    most = node.constant(2, "limit on boxes").item() if node.optional(2) else 0
    options = SuppressionByClassOptions(
        boxes_per_class=max(min(most, node.input(1).shape[-1]), 0),
        center_point_box=bool(node.get("center_point_box")),
    )
    inputs = b.arranged(node.x), b.arranged(node.input(1)), limit(3, 0.0), limit(4, -math.inf)
    rows, count = b.add(Layer("CUSTOM", inputs, (typed("int64"), typed("int32")), options))
    sizes = b.join([count, indices([3])], 0)
    cut = Layer("SLICE", (rows, indices([0, 0]), sizes), (replace(rows, open_axes=(0,)),))
    return OnnxValue.of(b.append(cut)[0])
