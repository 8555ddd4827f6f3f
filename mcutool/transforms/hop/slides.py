"""How each kind of layer slides along time: which frames it reads, and how to make just a few."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from mcutool.ir.graph import Layer, Tensor
from mcutool.ir.graph.custom import FilterBankFramesOptions
from mcutool.ir.graph.options import (
    BatchMatMulOptions,
    ConcatenationOptions,
    DilatedOptions,
    FullyConnectedOptions,
    Padding,
    Pool2DOptions,
    ReducerOptions,
)
from mcutool.ir.graph.tensor import constant
from mcutool.ops.arguments import mapped_options
from mcutool.ops.linear.convolution import conv_window, depthwise_window
from mcutool.ops.movement.slices import sliced, strided_slice
from mcutool.ops.pool import pool_window
from mcutool.ops.reduce.operators import reduced_axes
from mcutool.ops.registry import operator_for
from mcutool.ops.spectral.spectrum import SpectrumOptions
from mcutool.ops.window import Axis
from mcutool.transforms.axes import reach, resized
from mcutool.transforms.passes.parts import VIEWS, is_per_channel, with_input

_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
_ON_THE_LAST_AXIS = ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "RMS_NORM")


@dataclass(frozen=True)
class Excerpt:
    """A layer that makes some frames of its output from some of its inputs'."""

    layer: Layer
    """Its inputs and its output are still the whole ones."""
    reads: range
    makes: range
    """All that was asked for, and perhaps more."""


@dataclass(frozen=True)
class Sliding:
    axis: int
    """Of the output."""
    window: Axis
    excerpt: Callable[[range], Excerpt]


def sliding_of(layer: Layer, axes: Mapping[Tensor, int]) -> Sliding | None:
    """`axes` has the time axis of each input that slides. None if frames do not stay apart."""
    live = [tensor for tensor in layer.operands if not tensor.is_constant]
    if layer.has_effects or len(layer.outputs) != 1 or not layer.output.size:
        return None
    if not live or not set(live) <= axes.keys() or is_per_channel(layer.output):
        return None
    if layer.operator == "CONCATENATION" or operator_for(layer).elementwise:
        return _across_inputs(layer, axes)
    rule = RULES.get(layer.kind)
    return rule(layer, axes[live[0]]) if rule and live == [layer.inputs[0]] else None


def span_of(window: Axis, frames: range) -> range:
    """The inputs that these outputs read, padding included."""
    first = frames.start * window.stride - window.padding
    return range(first, first + (len(frames) - 1) * window.stride + reach(window))


def _within(frames: range, count: int) -> range:
    return range(max(frames.start, 0), min(frames.stop, count))


def frame_by_frame(layer: Layer, axis: int) -> Sliding:
    count = layer.output.shape[axis]
    return Sliding(axis, Axis(input=count, output=count), lambda f: Excerpt(layer, f, f))


def _across_inputs(layer: Layer, axes: Mapping[Tensor, int]) -> Sliding | None:
    result = layer.output
    places = {axes[t] - t.rank for t in layer.operands if not t.is_constant}
    if len(places) > 1:
        return None
    (place,) = places
    for tensor in layer.operands:
        extent = tensor.shape[place] if tensor.rank >= -place else 1
        if extent != (1 if tensor.is_constant else result.shape[place]):
            return None
    joined = layer.options.axis if isinstance(layer.options, ConcatenationOptions) else None
    if joined is not None and joined % result.rank == place % result.rank:
        return None
    return frame_by_frame(layer, place % result.rank)


def _convolution(layer: Layer, axis: int) -> Sliding | None:
    options = layer.options
    if axis not in (1, 2) or not isinstance(options, DilatedOptions):
        return None
    found = (conv_window if layer.operator == "CONV_2D" else depthwise_window)(layer)
    windows = {1: found.y, 2: found.x}
    window, every = windows[axis], range(windows[axis].output)
    if not all(_within(span_of(window, end), window.input) for end in (every[:1], every[-1:])):
        return None  # Some outputs read only padding.

    def excerpt(frames: range) -> Excerpt:
        spans = [span_of(w, frames if a == axis else range(w.output)) for a, w in windows.items()]
        top, bottom, left, right = (
            max(margin, 0)
            for span, each in zip(spans, windows.values(), strict=True)
            for margin in (-span.start, span.stop - each.input)
        )
        explicit = replace(options, padding=Padding.VALID, zeros=(top, bottom, left, right))
        return Excerpt(
            replace(layer, options=explicit), _within(spans[axis - 1], window.input), frames
        )

    return Sliding(axis, window, excerpt)


def _pool(layer: Layer, axis: int) -> Sliding | None:
    if axis not in (1, 2):
        return None
    found = pool_window(layer)
    window = found.y if axis == 1 else found.x

    def excerpt(frames: range) -> Excerpt:
        reads = _within(span_of(window, frames), window.input)
        if layer.options_as(Pool2DOptions).padding is Padding.VALID:
            return Excerpt(layer, reads, frames)
        # SAME pads an excerpt as it does the whole, if both ends move by whole strides.
        stride = window.stride
        first, stop = reads.start // stride, reads.stop + (window.input - reads.stop) % stride
        return Excerpt(layer, range(first * stride, stop), range(first, -(-stop // stride)))

    return Sliding(axis, window, excerpt)


def _view(layer: Layer, axis: int) -> Sliding | None:
    """It may gather several frames into one."""
    before, after = layer.input(0).shape, layer.output.shape
    for place, count in enumerate(after):
        is_aligned = math.prod(after[:place]) == math.prod(before[:axis])
        if is_aligned and count > 1 and before[axis] % count == 0:
            group = before[axis] // count
            window = Axis(input=before[axis], output=count, taps=group, stride=group)
            break
    else:
        return None

    def excerpt(frames: range) -> Excerpt:
        inputs = layer.input(0), constant(resized(after, place, len(frames)))
        view = replace(layer, operator="RESHAPE", inputs=inputs, options=None)
        return Excerpt(view, span_of(window, frames), frames)

    return Sliding(place, window, excerpt)


def _transpose(layer: Layer, axis: int) -> Sliding:
    order = [each % layer.output.rank for each in layer.input(1).values().ravel().tolist()]
    return frame_by_frame(layer, order.index(axis))


def _dense(layer: Layer, axis: int) -> Sliding | None:
    shape, depth = layer.input(0).shape, layer.input(1).shape[-1]
    if layer.options_as(FullyConnectedOptions).keep_num_dims:
        return on_last_axis(layer, axis)
    is_one_row_each = math.prod(shape[:axis]) == 1 and math.prod(shape[axis + 1 :]) == depth
    return frame_by_frame(layer, 0) if is_one_row_each else None


def _matmul(layer: Layer, axis: int) -> Sliding | None:
    is_plain = layer.input(1).rank == 2 and not layer.options_as(BatchMatMulOptions).adjoint_lhs
    return on_last_axis(layer, axis) if is_plain else None


def on_last_axis(layer: Layer, axis: int) -> Sliding | None:
    return frame_by_frame(layer, axis) if axis < layer.input(0).rank - 1 else None


def _reduction(layer: Layer, axis: int) -> Sliding | None:
    reduced = reduced_axes(layer)
    dropped = 0 if layer.options_as(ReducerOptions).keep_dims else sum(a < axis for a in reduced)
    return None if axis in reduced else frame_by_frame(layer, axis - dropped)


def _slice(layer: Layer, axis: int) -> Sliding | None:
    kept = sliced(layer) if layer.operator == "SLICE" else strided_slice(layer)[0]
    if tuple(map(len, kept)) != layer.output.shape or any(each.step != 1 for each in kept):
        return None
    first = kept[axis].start
    window = Axis(input=layer.input(0).shape[axis], output=len(kept[axis]), padding=-first)

    def excerpt(frames: range) -> Excerpt:
        begins = constant(resized([each.start for each in kept], axis, 0))
        inputs = layer.input(0), begins, constant(resized(layer.output.shape, axis, len(frames)))
        part = replace(layer, operator="SLICE", inputs=inputs, options=None)
        return Excerpt(part, span_of(window, frames), frames)

    return Sliding(axis, window, excerpt)


def _pad(layer: Layer, axis: int) -> Sliding:
    margins, count = layer.input(1).values().reshape(-1, 2), layer.input(0).shape[axis]
    before = int(margins[axis, 0])
    window = Axis(input=count, output=layer.output.shape[axis], padding=before)

    def excerpt(frames: range) -> Excerpt:
        # It needs one frame to pad, even where only padding is asked for.
        makes = range(min(frames.start, before + count - 1), max(frames.stop, before + 1))
        span, own = span_of(window, makes), margins.copy()
        own[axis] = max(-span.start, 0), max(span.stop - count, 0)
        return Excerpt(with_input(layer, 1, constant(own)), _within(span, count), makes)

    return Sliding(axis, window, excerpt)


def _spectrum(layer: Layer, axis: int) -> Sliding:
    options, count = layer.options_as(SpectrumOptions), layer.input(0).shape[-1]
    if axis < layer.input(0).rank - 1:
        return frame_by_frame(layer, axis)
    window = Axis(
        input=count,
        output=options.frames,
        taps=options.size,
        stride=options.step,
        padding=-options.start,
    )

    def excerpt(frames: range) -> Excerpt:
        span = span_of(window, frames)
        # With what the padding at either end mirrors.
        mirrored = (
            min(span.start, count - 1, 2 * count - 1 - span.stop),
            max(span.stop, 1, 1 - span.start),
        )
        reads = _within(range(*mirrored), count)
        part = replace(options, frames=len(frames), start=span.start - reads.start)
        return Excerpt(replace(layer, options=part), reads, frames)

    return Sliding(axis, window, excerpt)


def _filter_bank_frames(layer: Layer, axis: int) -> Sliding | None:
    if axis != 1:
        return None
    window = Axis(
        input=layer.input(0).size,
        output=layer.output.shape[1],
        taps=layer.input(1).size,
        stride=mapped_options(layer, FilterBankFramesOptions).frame_step,
    )
    return Sliding(axis, window, lambda frames: Excerpt(layer, span_of(window, frames), frames))


RULES: dict[str, Callable[[Layer, int], Sliding | None]] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _convolution),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), _pool),
    **dict.fromkeys(VIEWS, _view),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(_ON_THE_LAST_AXIS, on_last_axis),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE"), _slice),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "TRANSPOSE": _transpose,
    "FULLY_CONNECTED": _dense,
    "BAND_PRODUCT": _dense,
    "SPECTRUM": _spectrum,
    FilterBankFramesOptions.name: _filter_bank_frames,
    "BATCH_MATMUL": _matmul,
}
"""For layers whose first input alone is not constant. Each takes that input's time axis."""
