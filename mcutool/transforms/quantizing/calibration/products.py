"""Every layer with weights, as products of a matrix with the rows of a batch of samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcutool.ir.graph import Array, Layer, Tensor
from mcutool.ir.graph.options import FullyConnectedOptions, WeightsFormat, WindowOptions
from mcutool.ops.linear.convolution import conv_window, depthwise_window
from mcutool.ops.registry import weighted_operators
from mcutool.ops.scale_rules import Weighted
from mcutool.ops.window import Axis, Window
from mcutool.transforms.axes import overhang, reach
from mcutool.transforms.quantizing.types import reals_of

_CHUNK = 1 << 20
"""How many elements of windows are copied out at a time."""


@dataclass(frozen=True)
class LinearMap:
    """A convolution or a dense layer whose weights and bias are constant."""

    layer: Layer
    rule: Weighted

    @classmethod
    def of(cls, layer: Layer) -> "LinearMap | None":
        rule = weighted_operators().get(layer.operator)
        if rule is None or not layer.output.dtype.is_float or not layer.output.size:
            return None
        if layer.options_as(FullyConnectedOptions).weights_format is not WeightsFormat.DEFAULT:
            return None
        others = (t for n, t in enumerate(layer.inputs) if t and n in (rule.weights, rule.bias))
        return cls(layer, rule) if all(tensor.is_constant for tensor in others) else None

    @property
    def source(self) -> Tensor:
        return self.layer.input(self.rule.source)

    @property
    def weights(self) -> Tensor:
        return self.layer.input(self.rule.weights)

    @cached_property
    def filters(self) -> Array:
        """The real weights, as OHWI."""
        values = reals_of(self.weights)
        return (
            values[:, None, None]
            if values.ndim == 2
            else values.swapaxes(0, self.rule.channel_axis)
        )

    def as_stored(self, filters: Array) -> Array:
        """From elements in the order of `filters` to the shape of the layer's weights."""
        ordered = filters.reshape(self.filters.shape).swapaxes(0, self.rule.channel_axis)
        return ordered.reshape(self.weights.shape)

    @property
    def bias(self) -> Array:
        given = self.layer.optional_input(self.rule.bias)
        return reals_of(given).ravel() if given else np.zeros(len(self.filters), np.float32)

    def windows(self, x: Array) -> Array:
        """A view: images by rows by columns, by a window's rows and columns, by channels."""
        if self.layer.operator == "FULLY_CONNECTED":
            return x.reshape(-1, 1, 1, 1, 1, self.weights.shape[1])
        x = x.reshape(-1, *x.shape[-3:])
        if self.layer.operator == "TRANSPOSE_CONV":
            return self._transposed_windows(x)
        is_plain = self.layer.operator == "CONV_2D"
        window = conv_window(self.layer) if is_plain else depthwise_window(self.layer)
        return windows_of(x, window.y, window.x)

    def _transposed_windows(self, x: Array) -> Array:
        """Those of a plain convolution, turned round, over the input spread out among zeros."""
        options = self.layer.options_as(WindowOptions)
        forward = Window.of(self.layer.output.shape, self.weights.shape[1:3], 1, options)
        strides, axes = (options.stride_h, options.stride_w), []
        spread = np.zeros((len(x), *np.multiply(x.shape[1:3], strides), x.shape[3]), x.dtype)
        spread[:, :: strides[0], :: strides[1]] = x
        for size, axis in zip(spread.shape[1:3], (forward.y, forward.x), strict=True):
            padding = axis.taps - 1 - axis.padding
            axes.append(Axis(input=size, output=axis.input, taps=axis.taps, padding=padding))
        return windows_of(spread, axes[0], axes[1])[:, :, :, ::-1, ::-1]

    def grouped(self, windows: Array) -> Array:
        """From some windows to groups by windows by the elements that a filter meets."""
        height, width, channels = windows.shape[-3:]
        depth = self.filters.shape[3]
        split = windows.reshape(-1, height * width, channels // depth, depth)
        return split.transpose(2, 0, 1, 3).reshape(channels // depth, len(split), -1)

    def sums(self, x: Array) -> Array:
        """The results for some samples, before any activation."""
        windows, filters = self.windows(x), self.filters
        result = np.empty((*windows.shape[:3], len(filters)), np.float32)
        step = max(_CHUNK // windows[0].size, 1)
        for start in range(0, len(windows), step):
            part, target = windows[start : start + step], result[start : start + step]
            if filters.shape[3] == 1 and len(filters) == part.shape[-1]:
                taps = np.ascontiguousarray(filters[..., 0].transpose(1, 2, 0))
                np.einsum("nyxhwc,hwc->nyxc", part, taps, out=target)
            else:
                rows = self.grouped(part)
                products = rows @ filters.reshape(len(rows), -1, rows.shape[2]).swapaxes(1, 2)
                target[...] = products.swapaxes(0, 1).reshape(target.shape)
        result += self.bias
        return result.reshape(len(x), *self.layer.output.shape)


def windows_of(images: Array, y: Axis, x: Axis, fill: float = 0) -> Array:
    margins = [(axis.padding, overhang(axis)) for axis in (y, x)]
    if np.any(margins):
        images = np.pad(images, [(0, 0), *margins, (0, 0)], constant_values=fill)
    views = sliding_window_view(images, (reach(y), reach(x)), (1, 2))
    chosen = views[:, :: y.stride, :: x.stride, :, :: y.dilation, :: x.dilation]
    return np.moveaxis(chosen[:, : y.output, : x.output], 3, -1)
