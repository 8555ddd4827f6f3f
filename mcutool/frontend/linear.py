"""Layers with weights. Images are NHWC here."""

from dataclasses import dataclass, replace

from mcutool.frontend.arguments import integers, pair
from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.geometry import Margins, Pair, exact_padding, margins_of, slide
from mcutool.frontend.types import indices
from mcutool.frontend.weights import Given, Weights, bias_values
from mcutool.ir.graph import Array, Tensor
from mcutool.ir.graph.options import (
    Activation,
    Conv2DOptions,
    DepthwiseConv2DOptions,
    FullyConnectedOptions,
    Padding,
    TransposeConvOptions,
)
from mcutool.ops.window import Axis
from mcutool.support.errors import UsageError
from mcutool.transforms.axes import overhang


@dataclass(frozen=True)
class Epilogue:
    """What follows a layer's sums."""

    bias: Given | None
    activation: Activation
    like: Tensor


def dense(b: CheckedBuilder, source: Tensor, weights: Weights, epilogue: Epilogue) -> Tensor:
    units, depth = weights.values.shape
    if source.shape[-1:] != (depth,):
        raise UsageError(
            f"The weights take {depth} features, but the input is {source.describe()}.",
            "Check `weight_layout`, or flatten the input first.",
        )
    biases = bias_values(epilogue.bias, source, units)
    # Dense layers with a scale for each channel are recent, and older runtimes misread them.
    matrix, bias = weights.with_bias(biases, source, per_channel=False)
    options = FullyConnectedOptions(activation=epilogue.activation, keep_num_dims=source.rank != 2)
    return b.apply("FULLY_CONNECTED", source, matrix, bias, options=options, like=epilogue.like)


def depthwise_filter(given: Given, image: Tensor, layout: str) -> Weights:
    """As OHWI. In a layout with C and M, output channel `c * M + m` reads input channel `c`."""
    if "M" not in str(layout):
        return Weights.of(given, image, layout, "OHWI")
    weights = Weights.of(given, image, layout, "CMHW")
    _require_channels(image, len(weights.values), 1)
    return weights.map(lambda array: array.reshape(-1, *array.shape[2:], 1))


def convolution(
    b: CheckedBuilder,
    image: Tensor,
    weights: Weights,
    epilogue: Epilogue,
    *,
    stride: Pair,
    dilation: Pair,
    padding: Margins,
    groups: int,
) -> Tensor:
    channels, height, width, depth = weights.values.shape
    _require_groups(groups, channels)
    _require_channels(image, depth * groups, groups)
    (y, x), _ = slide(image.shape[1:3], (height, width), stride, dilation, padding)
    marked = exact_padding((y, x))
    if marked is None:
        image = b.pad(image, [(axis.padding, overhang(axis)) for axis in (y, x)])
    plain = Conv2DOptions(
        activation=epilogue.activation,
        padding=marked or Padding.VALID,
        stride_h=y.stride,
        stride_w=x.stride,
        dilation_h_factor=y.dilation,
        dilation_w_factor=x.dilation,
    )
    options: Conv2DOptions | DepthwiseConv2DOptions = plain
    operator, axis = "CONV_2D", 0
    if depth == 1 and groups > 1:
        operator, axis = "DEPTHWISE_CONV_2D", 3
        weights = weights.map(lambda array: array.transpose(3, 1, 2, 0))
        shared = {k: v for k, v in vars(plain).items() if hasattr(DepthwiseConv2DOptions, k)}
        options = DepthwiseConv2DOptions(**shared, depth_multiplier=channels // groups)
    stored, bias = weights.with_bias(bias_values(epilogue.bias, image, channels), image, axis)
    return b.apply(operator, image, stored, bias, options=options, like=epilogue.like)


def transposed_convolution(
    b: CheckedBuilder,
    image: Tensor,
    weights: Weights,
    epilogue: Epilogue,
    *,
    stride: Pair,
    dilation: Pair,
    padding: Margins,
    output_padding: Pair,
    groups: int,
) -> Tensor:
    """The filter's I is all the input channels, and its O is one group's output channels."""
    weights = weights.dilated(*pair("dilation", dilation))
    channels, height, width, depth = weights.values.shape
    _require_channels(image, depth, 1)
    _require_groups(groups, depth)
    biases = bias_values(epilogue.bias, image, channels * groups).reshape(groups, channels)
    wanted = _forward_axes(image, (height, width), pair("stride", stride), padding, output_padding)
    marked = exact_padding(wanted)
    y, x = wanted if marked else map(_uncropped, wanted)
    image = b.pad(image, [(0, y.output - image.shape[1]), (0, x.output - image.shape[2])])
    options = TransposeConvOptions(
        activation=epilogue.activation,
        padding=marked or Padding.VALID,
        stride_h=y.stride,
        stride_w=x.stride,
    )

    def group(inputs: range, bias: Array) -> Tensor:
        stored, stored_bias = weights.map(lambda array: array[..., inputs]).with_bias(bias, image)
        return b.apply(
            "TRANSPOSE_CONV",
            indices((image.shape[0], y.input, x.input, channels)),
            stored,
            b.crop(image, {3: inputs}),
            stored_bias,
            options=options,
            like=epilogue.like,
        )

    each = depth // groups
    parts = [group(range(n * each, (n + 1) * each), bias) for n, bias in enumerate(biases)]
    result = b.join(parts, axis=3)
    if marked:
        return result
    kept = (range(axis.padding, axis.padding + axis.input) for axis in wanted)
    return b.crop(result, dict(enumerate(kept, start=1)))


def _forward_axes(
    image: Tensor, taps: tuple[int, int], strides: tuple[int, int], padding: Margins, extra: Pair
) -> list[Axis]:
    """Of the convolution that is transposed: its input is the output that the user asks for."""
    excess = [count - stride for count, stride in zip(taps, strides, strict=True)]
    margins = margins_of(padding, [max(each, 0) for each in excess])
    is_same = isinstance(padding, str) and padding.lower() == "same"
    axes = []
    for n, added in enumerate(pair("output padding", extra, least=0)):
        size, stride = image.shape[1 + n], strides[n]
        output = size * stride + added + (0 if is_same else excess[n] - sum(margins[n]))
        if output < 1:
            raise UsageError(
                f"The padding {padding!r} leaves no output.",
                "Give less: a transposed convolution's padding is taken off its output.",
            )
        axes.append(
            Axis(input=output, output=size, taps=taps[n], stride=stride, padding=margins[n][0])
        )
    return axes


def _uncropped(axis: Axis) -> Axis:
    """A VALID axis that holds all of `axis`. It may need more of the image, which is then zeros."""
    size = max(axis.padding + axis.input, (axis.output - 1) * axis.stride + axis.taps)
    return replace(axis, input=size, output=(size - axis.taps) // axis.stride + 1, padding=0)


def _require_groups(groups: int, channels: int) -> None:
    if integers("number of groups", groups, 1) != (groups,) or channels % groups:
        raise UsageError(
            f"The filter's {channels} channels cannot be shared by {groups} groups.",
            "Check `groups` and `filter_layout`.",
        )


def _require_channels(image: Tensor, channels: int, groups: int) -> None:
    if image.shape[3] != channels:
        shared = f" in {groups} groups" if groups > 1 else ""
        raise UsageError(
            f"The filter takes {channels} channels{shared}, but the input has {image.shape[3]}.",
            "Check `filter_layout`, `groups` and the builder's `layout`.",
        )
