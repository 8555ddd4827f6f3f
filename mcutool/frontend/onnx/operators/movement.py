"""Operators that only move elements, and those that give shapes."""

import math

import numpy as np

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.folding import evaluate
from mcutool.frontend.onnx.node import Node, converts, normalized
from mcutool.frontend.onnx.protos import value_of
from mcutool.frontend.onnx.values import OnnxValue, channels_last
from mcutool.frontend.types import holding, indices
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import MirrorPadOptions
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.support import limits
from mcutool.transforms.axes import permuted

_LISTS = {"float": DType.FLOAT32, "int": DType.INT64}
_UPDATES = 2
"""Which input of a scatter they are."""


@converts("Constant", folds=False)
def _constant(node: Node, b: OnnxBuilder) -> OnnxValue:
    for kind, dtype in _LISTS.items():
        for name in {f"value_{kind}", f"value_{kind}s"} & set(node.attributes):
            return OnnxValue.constant(node.get(name), dtype)
    if "value" not in node.attributes:
        raise UnsupportedLayerError("strings and sparse tensors are not supported")
    return value_of(node.get("value"))


@converts("Shape", folds=False)
def _shape(node: Node, b: OnnxBuilder) -> OnnxValue:
    return OnnxValue.constant(node.x.shape[node.get("start") : node.get("end")], DType.INT64)


@converts("Size", folds=False)
def _size(node: Node, b: OnnxBuilder) -> OnnxValue:
    return OnnxValue.constant(node.x.size, DType.INT64)


@converts("Identity", "Dropout", folds=False)
def _identity(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("ratio", "seed")
    if node.optional(2) and node.constant(2, "training mode").any():
        raise UnsupportedLayerError("it is in training mode; call model.eval() before exporting")
    return node.x


@converts("Reshape", "Flatten", "Squeeze", "Unsqueeze", folds=False)
def _reshape(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("allowzero", "axis", "axes")  # The inferred shape has heeded them.
    return b.reshape(node.x, node.shape)


@converts("Transpose", folds=False)
def _transpose(node: Node, b: OnnxBuilder) -> OnnxValue:
    axes = node.get("perm", range(node.x.rank)[::-1])
    require(sorted(axes) == list(range(node.x.rank)), "it does not name each axis once")
    return node.x.transposed(axes)


@converts("Concat")
def _concatenate(node: Node, b: OnnxBuilder) -> OnnxValue:
    return b.concatenate(node.operands, node.axis())


@converts("Split")
def _split(node: Node, b: OnnxBuilder) -> list[OnnxValue | None]:
    node.ignore("split", "num_outputs")  # The inferred shapes have heeded them.
    if None in node.shapes:
        raise UnsupportedLayerError("its sizes must be constant")
    axis = node.axis()
    stops = np.cumsum([0, *(shape[axis] for shape in node.shapes if shape)]).tolist()
    return [
        b.slice(node.x, {axis: range(stops[n], stops[n + 1])}) if is_needed else None
        for n, is_needed in enumerate(node.needed)
    ]


@converts("Slice")
def _slice(node: Node, b: OnnxBuilder) -> OnnxValue:
    starts, ends = (node.constant(n, "bounds").tolist() for n in (1, 2))
    axes = node.listed(3, "axes") or range(len(starts))
    steps = node.listed(4, "steps") or [1] * len(starts)
    kept = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = node.x.shape[axis]
        # Python would find nothing before the first element, where ONNX starts from it.
        kept[normalized(axis, node.x.rank)] = range(size)[max(start, -size) : end : step]
    return b.slice(node.x, kept)


@converts("Gather")
def _gather(node: Node, b: OnnxBuilder) -> OnnxValue:
    chosen, axis = node.input(1), node.axis()
    size = node.x.shape[axis]
    if chosen.is_constant:
        require(np.all((-size <= chosen.array) & (chosen.array < size)), "an index is too large")
        return b.take(node.x, np.asarray(chosen.array % size), axis)
    is_negative = b.elementwise("LESS", chosen, 0, dtype=DType.BOOL)
    counted = b.elementwise("SELECT_V2", is_negative, b.elementwise("ADD", chosen, size), chosen)
    return b.take(node.x, b.retyped(counted, DType.INT32), axis)


@converts("GatherElements", "GatherND", "ReverseSequence", "ScatterElements", "ScatterND")
def _pick(node: Node, b: OnnxBuilder) -> OnnxValue:
    """With constant indices, running it on the elements' numbers shows where each goes."""
    node.ignore("axis", "batch_dims", "batch_axis", "time_axis")
    sources = [node.x, *node.operands[_UPDATES:]]
    numbers = np.split(np.arange(sum(each.size for each in sources)), [node.x.size])
    first, *rest = (each.reshape(v.shape) for each, v in zip(numbers, sources, strict=False))
    if node.get("reduction", "none") != "none":
        raise UnsupportedLayerError("a reduction is not supported")
    (chosen,) = evaluate(node, [first, node.constant(1, "indices"), *rest])
    return b.take(b.concatenate([b.reshape(each, (each.size,)) for each in sources], 0), chosen, 0)


@converts("Expand")
def _expand(node: Node, b: OnnxBuilder) -> OnnxValue:
    x = b.widened(node.x, len(node.shape))
    if x.shape == node.shape:
        return x
    sizes = indices(permuted(node.shape, x.order))
    return OnnxValue.of(b.apply("BROADCAST_TO", b.stored(x), sizes), x.order)


@converts("Tile")
def _tile(node: Node, b: OnnxBuilder) -> OnnxValue:
    repeats = indices(permuted(node.constant(1, "repeats").tolist(), node.x.order))
    return OnnxValue.of(b.apply("TILE", b.stored(node.x), repeats), node.x.order)


@converts("Pad", folds=False)
def _pad(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, mode = node.x, node.get("mode")
    margins = np.zeros((x.rank, 2), int)
    margins[node.listed(3, "axes") or slice(None)] = node.constant(1, "pads").reshape(2, -1).T
    cuts, margins = np.maximum(-margins, 0).tolist(), np.maximum(margins, 0)
    if any(sum(cut) > size for cut, size in zip(cuts, x.shape, strict=True)):
        raise UnsupportedLayerError("it cuts off more than there is")
    x = b.slice(x, {axis: range(cut[0], x.shape[axis] - cut[1]) for axis, cut in enumerate(cuts)})
    if not margins.any():
        return x
    padded = (size + sum(margin) for size, margin in zip(x.shape, margins.tolist(), strict=True))
    limits.ONNX_ELEMENTS.check(math.prod(max(size, 1) for size in padded), "A padded tensor")
    sizes = indices(margins[list(x.order)])
    if mode == "constant":
        filling = (node.listed(2, "value") or [0])[0]
        source = b.stored(x)
        # PAD fills a quantised tensor with its zero point.
        if filling == 0 and not source.quantization:
            return OnnxValue.of(b.apply("PAD", source, sizes), x.order)
        return OnnxValue.of(b.apply("PADV2", source, sizes, holding([filling], source)), x.order)
    if mode == "reflect" and np.all(margins.max(axis=1) < x.shape):
        mirrored = b.apply("MIRROR_PAD", b.stored(x), sizes, options=MirrorPadOptions())
        return OnnxValue.of(mirrored, x.order)
    require(mode in ("reflect", "edge", "wrap"), f"there is no mode {mode!r}")
    for axis, margin in enumerate(margins):
        x = b.take(x, np.pad(np.arange(x.shape[axis]), margin, mode), axis)
    return x


@converts("DepthToSpace")
def _depth_to_space(node: Node, b: OnnxBuilder) -> OnnxValue:
    (batch, _, height, width), block = node.x.shape, node.get("blocksize")
    if node.get("mode") == "CRD":
        parts = b.reshape(node.x, (batch, -1, block, block, height, width))
        return b.reshape(parts.transposed((0, 1, 4, 2, 5, 3)), node.shape)
    parts = b.reshape(node.x, (batch, block, block, -1, height, width))
    return b.reshape(parts.transposed((0, 3, 4, 1, 5, 2)), node.shape)


@converts("SpaceToDepth")
def _space_to_depth(node: Node, b: OnnxBuilder) -> OnnxValue:
    (batch, _, height, width), block = node.shape, node.get("blocksize")
    parts = b.reshape(node.x, (batch, -1, height, block, width, block))
    axes = (0, 1, 3, 5, 2, 4) if node.get("mode") == "CRD" else (0, 3, 5, 1, 2, 4)
    # Channels last, which the order of the parts would not suggest.
    tensor = b.arranged(parts.transposed(axes), (0, 4, 5, 1, 2, 3))
    return OnnxValue(tensor, node.shape, channels_last(4))


@converts("Trilu")
def _triangle(node: Node, b: OnnxBuilder) -> OnnxValue:
    diagonal = (node.listed(1, "k") or [0])[0]
    keep = np.triu if node.get("upper") else np.tril
    mask = OnnxValue.constant(keep(np.ones(node.x.shape[-2:], bool), diagonal))
    return b.elementwise("SELECT_V2", mask, node.x, 0)
