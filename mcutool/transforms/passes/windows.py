"""Rules that let a convolution's own window do the padding and the dilation round it."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Layer, Tensor
from mcutool.ir.graph.options import DilatedOptions, Padding
from mcutool.transforms.axes import matching_axes
from mcutool.transforms.passes.parts import (
    CONVOLUTIONS,
    behind_view,
    reading,
    same_meaning,
    same_scale_producer,
    sole_producer,
    writing,
)
from mcutool.transforms.passes.rewrite import Patch, RuleContext


def absorb_pad(layer: Layer, context: RuleContext) -> Patch | None:
    """A 1-D convolution has a reshape between the two."""
    if layer.operator not in CONVOLUTIONS or not isinstance(layer.options, DilatedOptions):
        return None
    image = layer.input(0)
    pad = same_scale_producer(context, behind_view(context, image), "PAD", "PADV2")
    if pad is None or not _adds_zeros(pad):
        return None
    axes = matching_axes(pad.output.shape, image.shape)
    if axes is None:
        return None
    margins = np.zeros((4, 2), int)
    margins[list(axes.values())] = pad.input(1).values().reshape(-1, 2)[list(axes)]
    if margins[[0, 3]].any():
        return None
    zeros = margins[1:3].ravel() + layer.options.zeros
    padding = replace(layer, options=replace(layer.options, zeros=tuple(zeros.tolist())))
    shape = tuple((image.shape - margins.sum(axis=1)).tolist())
    return Patch(reading(padding, pad.input(0), shape), fused=(pad,))


def restore_dilation(layer: Layer, context: RuleContext) -> Patch | None:
    """TensorFlow dilates a convolution by putting it between SPACE_TO_BATCH_ND and its inverse."""
    if layer.operator != "BATCH_TO_SPACE_ND" or not same_meaning(layer.input(0), layer.output):
        return None
    conv = sole_producer(context, layer.input(0), *CONVOLUTIONS)
    if conv is None or not isinstance(conv.options, DilatedOptions) or not _is_plain(conv.options):
        return None
    split = same_scale_producer(context, behind_view(context, conv.input(0)), "SPACE_TO_BATCH_ND")
    if split is None:
        return None
    block, axes = split.input(1).values(), _spatial_axes(split.output, conv, layer.input(0))
    if len(axes) != block.size or not np.array_equal(block, layer.input(1).values()):
        return None

    factors, margins = np.ones(4, int), np.zeros((4, 2), int)
    factors[axes] = block
    margins[axes] = split.input(2).values().reshape(-1, 2) - layer.input(2).values().reshape(-1, 2)
    if margins.min() < 0:
        return None
    options = replace(
        conv.options,
        dilation_h_factor=int(factors[1]),
        dilation_w_factor=int(factors[2]),
        zeros=tuple(margins[1:3].ravel().tolist()),
    )

    def as_image(tensor: Tensor) -> tuple[int, ...]:
        extents = dict(zip((0, *axes, 3), tensor.shape, strict=True))
        return tuple(extents.get(axis, 1) for axis in range(4))

    source = split.input(0)
    *before, dilated = reading(replace(conv, options=options), source, as_image(source))
    after = writing(dilated, as_image(layer.output), layer.output)
    return Patch((*before, *after), fused=(split, layer))


def _is_plain(options: DilatedOptions) -> bool:
    steps = options.stride_h, options.stride_w, options.dilation_h_factor, options.dilation_w_factor
    return options.padding is Padding.VALID and set(steps) == {1} and not any(options.zeros)


def _spatial_axes(source: Tensor, conv: Layer, result: Tensor) -> list[int]:
    """Which axes of the convolution are the spatial ones of `source` and `result`, if any are."""
    for axes in ([1, 2], [1], [2]):
        if all(
            tensor.shape == tuple(image.shape[axis] for axis in (0, *axes, 3))
            for tensor, image in ((source, conv.input(0)), (result, conv.output))
        ):
            return axes
    return []


def _adds_zeros(pad: Layer) -> bool:
    """Whether its filling, which by default is the zero point, adds nothing to a sum."""
    filling, quantization = pad.optional_input(2), pad.output.quantization
    zero = quantization.zero_points[0] if quantization and not pad.output.dtype.is_float else 0
    return filling is None or (filling.is_constant and bool(np.all(filling.values() == zero)))
