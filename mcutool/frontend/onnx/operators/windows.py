"""Convolutions and pools. A series is an image of one row."""

import functools
from collections.abc import Sequence

from mcutool.frontend import linear, pools
from mcutool.frontend.geometry import slide
from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.operators.products import epilogue_of, weights_of
from mcutool.frontend.onnx.values import OnnxValue, channels_last
from mcutool.frontend.weights import Weights
from mcutool.ir.graph import Shape, Tensor
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.window import Axis

Margin = tuple[int, int]


def image_of(b: OnnxBuilder, x: OnnxValue) -> Tensor:
    """As NHWC."""
    if x.rank not in (3, 4):
        raise UnsupportedLayerError(f"it has {x.rank - 2} spatial axes, and 1 or 2 are supported")
    return b.arranged(x, channels_last(x.rank), (x.shape[0], *_two(x.shape[2:]), x.shape[1]))


def from_image(image: Tensor, rank: int) -> OnnxValue:
    batch, *sizes, channels = image.shape
    return OnnxValue(image, (batch, channels, *sizes[4 - rank :]), channels_last(rank))


def _two(values: Sequence[int], first: int = 1) -> Shape:
    return (first, *values)[-2:]


def _pair(node: Node, name: str, default: int = 1) -> Shape:
    return _two(node.get(name) or [default] * 2, default)


def _filter(node: Node, value: OnnxValue) -> Weights:
    """From OIHW or OIW to OHWI."""
    node.ignore("kernel_shape")  # The weights say it.
    shape = (*value.shape[:2], *_two(value.shape[2:]))
    return weights_of(value).map(lambda array: array.reshape(shape).transpose(0, 2, 3, 1))


def _epilogue(node: Node) -> linear.Epilogue:
    return epilogue_of(node.x, node.constant(2, "bias") if node.optional(2) else None)


def _shared(total: int, mode: str) -> Margin:
    """An odd one goes at the end for SAME_UPPER, and otherwise at the start."""
    less, more = total // 2, total - total // 2
    return (less, more) if mode == "SAME_UPPER" else (more, less)


def _stated_margins(node: Node) -> list[Margin]:
    pads = node.get("pads") or [0] * 4
    half = len(pads) // 2
    return list(zip(_two(pads[:half], 0), _two(pads[half:], 0), strict=True))


def _margins(node: Node, image: Tensor, taps: Shape) -> list[Margin]:
    mode, stated = node.get("auto_pad"), _stated_margins(node)
    if mode in ("NOTSET", "VALID"):
        return stated if mode == "NOTSET" else [(0, 0)] * 2
    require(mode in ("SAME_UPPER", "SAME_LOWER"), f"there is no auto_pad {mode!r}")
    axes = zip(
        image.shape[1:3], taps, _pair(node, "strides"), _pair(node, "dilations"), strict=True
    )
    return [_shared(max((k - 1) * d - (n - 1) % s, 0), mode) for n, k, s, d in axes]


@converts("Conv", folds=False)
def _convolution(node: Node, b: OnnxBuilder) -> OnnxValue:
    image, weights = image_of(b, node.x), _filter(node, node.input(1))
    result = linear.convolution(
        b,
        image,
        weights,
        _epilogue(node),
        stride=_pair(node, "strides"),
        dilation=_pair(node, "dilations"),
        padding=_margins(node, image, weights.values.shape[1:3]),
        groups=node.get("group"),
    )
    return from_image(result, node.x.rank)


@converts("ConvTranspose", folds=False)
def _transposed_convolution(node: Node, b: OnnxBuilder) -> OnnxValue:
    image, kernel = image_of(b, node.x), node.input(1)
    weights = _filter(node, kernel.transposed((1, 0, *range(2, kernel.rank))))
    strides, dilations = _pair(node, "strides"), _pair(node, "dilations")
    added, margins = list(_pair(node, "output_padding", 0)), _stated_margins(node)
    mode, wanted = node.get("auto_pad"), node.get("output_shape")
    for n in (0, 1) if wanted or mode.startswith("SAME") else ():
        size, stride, taps = image.shape[1 + n], strides[n], weights.values.shape[1 + n]
        whole = (size - 1) * stride + (taps - 1) * dilations[n] + 1 + added[n]
        excess = whole - (_two(wanted)[n] if wanted else size * stride)
        margins[n], added[n] = _shared(max(excess, 0), mode), added[n] + max(-excess, 0)
    result = linear.transposed_convolution(
        b,
        image,
        weights,
        _epilogue(node),
        stride=strides,
        dilation=dilations,
        padding=margins,
        output_padding=added,
        groups=node.get("group"),
    )
    return from_image(result, node.x.rank)


@converts("MaxPool", "AveragePool", folds=False)
def _pool(node: Node, b: OnnxBuilder) -> OnnxValue:
    node.ignore("storage_order")  # It is for the indices, which are refused.
    if node.x.rank == 5 and (flat := _as_two_axes(node)):
        x = b.reshape(node.x, (*node.x.shape[:3], -1))
        return b.reshape(node.environment.call(node.proto.op_type, [x], flat), node.shape)
    image, taps, strides = image_of(b, node.x), _pair(node, "kernel_shape"), _pair(node, "strides")
    margins, dilations = _margins(node, image, taps), _pair(node, "dilations")
    is_ceil = bool(node.get("ceil_mode")) and node.get("auto_pad") == "NOTSET"
    if node.get("ceil_mode") and node.get("auto_pad") == "VALID":
        windows = zip(image.shape[1:3], taps, strides, dilations, strict=True)
        # The specification drops a last, partial window, and onnxruntime keeps it.
        if any((n - (k - 1) * d - 1) % s for n, k, s, d in windows):
            raise UnsupportedLayerError(
                "runtimes differ on ceil_mode with auto_pad; state the pads"
            )
    is_max = node.proto.op_type == "MaxPool"
    if max(dilations) > 1:
        if not is_max:
            raise UnsupportedLayerError("dilation is not supported")
        axes, _ = slide(image.shape[1:3], taps, strides, dilations, margins, is_ceil)
        return b.reshape(
            _dilated_maximum(b, image, axes),
            (*node.x.shape[:2], *[a.output for a in axes][4 - node.x.rank :]),
        )
    axes, _ = pools.pool_axes(image, taps, strides, margins, is_ceil)
    if is_max:
        result = pools.max_pool(b, image, axes)
    elif node.get("count_include_pad"):
        result = pools.average_with_padding(b, image, axes, margins)
    else:
        result = pools.average(b, image, axes)
    return from_image(result, node.x.rank)


def _as_two_axes(node: Node) -> dict[str, object] | None:
    """The attributes of a 3-D pool that slides on its first axis only, as in LocalResponseNorm."""
    given = {each.name: node.get(each.name) for each in node.proto.attribute}
    pads = given.get("pads", [0] * 6)
    lists = {k: v for k, v in given.items() if isinstance(v, list) and k != "pads"}
    if any(each[1:] != [1, 1] for each in lists.values()) or any(pads[1:3] + pads[4:]):
        return None
    return given | {k: v[:2] for k, v in lists.items()} | {"pads": [pads[0], 0, pads[3], 0]}


def _dilated_maximum(b: OnnxBuilder, image: Tensor, axes: Sequence[Axis]) -> OnnxValue:
    """The pool has no dilation, so this takes the largest of a slice for each tap."""
    x = from_image(pools.pad_with_least(b, image, axes), 4)
    for number, axis in enumerate(axes, start=2):
        starts = range(0, axis.taps * axis.dilation, axis.dilation)
        spans = (range(n, n + axis.output * axis.stride, axis.stride) for n in starts)
        taps = [b.slice(x, {number: span}) for span in spans]
        x = functools.reduce(functools.partial(b.elementwise, "MAXIMUM"), taps)
    return x
