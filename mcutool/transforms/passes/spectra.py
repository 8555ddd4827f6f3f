"""Fuses what exporters write round a Fourier transform into one layer, which works frame by frame.

Stored whole, the frames of one second of sound would outgrow most chips' RAM. So this always runs.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import (
    ActivatedOptions,
    Activation,
    ConcatenationOptions,
    FullyConnectedOptions,
    GatherOptions,
    MirrorPadMode,
    MirrorPadOptions,
    WeightsFormat,
)
from mcutool.ops.movement.slices import sliced, strided_slice
from mcutool.ops.reduce.operators import reduced_axes
from mcutool.ops.spectral.bands import bands_of
from mcutool.ops.spectral.spectrum import BinForm, SpectrumOptions, options_for_rfft
from mcutool.transforms.axes import long_axes
from mcutool.transforms.evaluation import can_lower
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.parts import VIEWS, rearranged, view


def fuse_spectra(graph: Graph) -> Graph:
    if not any(layer.operator == "RFFT2D" for layer in graph.layers):
        return graph
    fuser = _Fuser()
    for layer in graph.layers:
        fuser.visit(layer)
    return remove_dead_layers(replace(graph, layers=tuple(fuser.layers)))


class _Fuser:
    """Each layer that can be is written again from the signal. Those that it replaces go unread."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self._producers: dict[Tensor, Layer] = {}
        self._features: set[Tensor] = set()
        """What follows from a spectrum through float layers, before any convolution."""

    def visit(self, layer: Layer) -> None:
        is_near = layer.operator == "RFFT2D" or not self._features.isdisjoint(layer.operands)
        new = [layer]
        if is_near and not layer.has_effects and can_lower(layer):
            new = self._replacement(layer) or new
            if "CONV" not in layer.operator:
                self._features.update(t for t in layer.outputs if not t.is_quantized)
        self.layers += new
        self._producers.update({tensor: each for each in new for tensor in each.outputs})

    def _behind(self, tensor: Tensor, *operators: str) -> Layer | None:
        """The layer that wrote the elements, through any reshapes, if it is one of `operators`."""
        layer = self._producers.get(self._unviewed(tensor))
        return layer if layer and layer.operator in operators and can_lower(layer) else None

    def _replacement(self, layer: Layer) -> list[Layer] | None:
        if layer.operator == "RFFT2D":
            return self._from_signal(layer)
        spectrum = self._behind(layer.input(0), "SPECTRUM")
        options = spectrum.options_as(SpectrumOptions) if spectrum else SpectrumOptions()
        if layer.operator == "SUM" and (summed := self._sum_of_squares(layer)):
            return _extended(summed, layer, form=BinForm.POWER)
        if spectrum and layer.operator == "COMPLEX_ABS":
            return _extended(spectrum, layer, form=BinForm.MAGNITUDE)
        is_bins = not options.bands.count
        if spectrum and is_bins and options.form is BinForm.MAGNITUDE and _is_square(layer):
            return _extended(spectrum, layer, form=BinForm.POWER)
        if not _is_plain_product(layer):
            return None
        if spectrum and is_bins and layer.input(1).shape[1] == spectrum.output.shape[-1]:
            return _extended(spectrum, layer, bands=bands_of(layer))
        # A filter bank or a cosine transform narrows each frame. A classifier takes in all of them.
        rows = layer.input(0).size // layer.input(1).shape[1]
        return [replace(layer, operator="BAND_PRODUCT")] if rows > 1 else None

    def _sum_of_squares(self, layer: Layer) -> Layer | None:
        """The spectrum whose real and imaginary parts it squares and adds, as ONNX has to."""
        square = self._behind(layer.input(0), "SQUARE")
        joined = square and self._behind(square.input(0), "CONCATENATION")
        if not joined or len(joined.inputs) != 2 or joined.options_as(ConcatenationOptions).axis:
            return None
        real, imaginary = map(self._behind, joined.operands, ("REAL", "IMAG"))
        if not (real and imaginary and real.inputs == imaginary.inputs):
            return None
        shape = layer.input(0).shape
        first = long_axes(shape)[0]
        is_pairs = shape[first] == 2 and [a for a in reduced_axes(layer) if shape[a] > 1] == [first]
        return self._behind(real.input(0), "SPECTRUM") if is_pairs else None

    def _from_signal(self, rfft: Layer) -> list[Layer]:
        """Takes in the layers before the transform, from the last to the first."""
        options, source, fused = options_for_rfft(rfft), rfft.input(0), [rfft]
        # The source is `source.size // samples` signals of `samples` each.
        samples = source.shape[-1]
        for absorb in (self._zeros, self._window, self._framing, *[self._margins] * 3):
            if found := absorb(source, samples, options):
                layer, source, samples, options = found
                fused.append(layer)
        rows = source.size // samples
        signals = source if source.shape[-1] == samples else rearranged(source, (rows, samples))
        before = [] if signals is source else [view(source, signals)]
        result = rearranged(
            rfft.output, (*signals.shape[:-1], options.frames, rfft.output.shape[-1])
        )
        origins = tuple(sorted({origin for layer in fused for origin in layer.origins}))
        layers = (
            *before,
            Layer("SPECTRUM", (signals,), (result,), options),
            view(result, rfft.output),
        )
        return [replace(each, origins=origins) for each in layers]

    def _zeros(self, source: Tensor, samples: int, options: SpectrumOptions) -> "_Step | None":
        pad = self._behind(source, "PAD")
        if not pad or _last_margins(pad, samples) != (0, samples - pad.input(0).shape[-1]):
            return None
        kept = pad.input(0).shape[-1]
        return pad, pad.input(0), kept, replace(options, size=min(options.size, kept))

    def _window(self, source: Tensor, samples: int, options: SpectrumOptions) -> "_Step | None":
        product = self._behind(source, "MUL")
        if not product or product.options_as(ActivatedOptions).activation is not Activation.NONE:
            return None
        frames, window = sorted(product.operands, key=lambda tensor: tensor.is_constant)
        is_window = window.is_constant and window.shape[-1:] == (samples,) == (window.size,)
        if not is_window or frames.shape != product.output.shape:
            return None
        values = tuple(window.values().ravel()[: options.size].tolist())
        return product, frames, samples, replace(options, window=values)

    def _framing(self, source: Tensor, samples: int, options: SpectrumOptions) -> "_Step | None":
        """A gather of overlapping runs of blocks, from a signal that was cut into those blocks."""
        gather = self._behind(source, "GATHER")
        if not gather or not gather.input(1).is_constant or gather.input(1).rank != 2:
            return None
        blocks, chosen = gather.input(0), gather.input(1).values()
        axes = gather.options_as(GatherOptions)
        inner = blocks.shape[axes.axis % blocks.rank :]
        block, (frames, run) = math.prod(inner[1:]), chosen.shape
        first, step = int(chosen[0, 0]), int(chosen[1, 0] - chosen[0, 0]) if frames > 1 else 1
        regular = first + step * np.arange(frames)[:, None] + np.arange(run)
        if axes.batch_dims or run * block != samples or step < 1 or (chosen != regular).any():
            return None
        framed = replace(options, frames=frames, start=first * block, step=step * block)
        return gather, self._unviewed(blocks), math.prod(inner), framed

    def _margins(self, source: Tensor, samples: int, options: SpectrumOptions) -> "_Step | None":
        """What cuts, pads or scales the whole signal."""
        layer = self._behind(source, "SLICE", "STRIDED_SLICE", "PAD", "MIRROR_PAD", "DEQUANTIZE")
        if layer is None or layer.input(0).is_constant:
            return None
        signal = layer.input(0)
        if layer.operator == "DEQUANTIZE":
            scaling = signal.quantization
            is_sound = signal.dtype is DType.INT16 and scaling and scaling.zero_points == (0,)
            return (layer, signal, samples, options) if is_sound else None
        stop = options.start + (options.frames - 1) * options.step + options.size
        margins = _last_margins(layer, samples)
        if margins is None or options.start < 0 or stop > samples:
            return None  # It has been padded already.
        reflects = layer.operator == "MIRROR_PAD"
        if reflects and layer.options_as(MirrorPadOptions).mode is not MirrorPadMode.REFLECT:
            return None
        moved = replace(options, start=options.start - margins[0], reflects=reflects)
        return layer, self._unviewed(signal), signal.shape[-1], moved

    def _unviewed(self, tensor: Tensor) -> Tensor:
        while (layer := self._producers.get(tensor)) and layer.operator in VIEWS:
            tensor = layer.input(0)
        return tensor


_Step = tuple[Layer, Tensor, int, SpectrumOptions]
"""A layer that was taken in, its input, the samples in each signal of that, and the new options."""


def _last_margins(layer: Layer, samples: int) -> tuple[int, int] | None:
    """What it adds before and after each row of `samples`, if it changes nothing else."""
    source, result = layer.input(0), layer.output
    if result.shape != (*source.shape[:-1], samples) or not source.size:
        return None
    if "PAD" in layer.operator:
        before, after = layer.input(1).values().ravel()[-2:].tolist()
        return before, after
    kept = sliced(layer) if layer.operator == "SLICE" else strided_slice(layer)[0]
    is_plain = all(each.step == 1 for each in kept)
    return (-kept[-1].start, kept[-1].stop - source.shape[-1]) if is_plain else None


def _is_square(layer: Layer) -> bool:
    if layer.operator == "POW":
        exponent = layer.input(1)
        return exponent.is_constant and exponent.size == 1 and exponent.values().item() == 2
    return layer.operator == "SQUARE"


def _is_plain_product(layer: Layer) -> bool:
    if layer.operator != "FULLY_CONNECTED" or layer.input(0).dtype is not DType.FLOAT32:
        return False
    options = layer.options_as(FullyConnectedOptions)
    if (
        options.activation is not Activation.NONE
        or options.weights_format is not WeightsFormat.DEFAULT
    ):
        return False
    return all(t.is_constant and t.dtype is DType.FLOAT32 for t in layer.operands[1:])


def _extended(spectrum: Layer, last: Layer, **changes: Any) -> list[Layer]:
    """The spectrum's layer again, ending with the work of `last`."""
    options = replace(spectrum.options_as(SpectrumOptions), **changes)
    *rows, bins = spectrum.output.shape
    result = rearranged(last.output, (*rows, options.bands.count or bins))
    origins = tuple(sorted({*spectrum.origins, *last.origins}))
    if result.shape == last.output.shape:
        return [replace(spectrum, outputs=last.outputs, options=options, origins=origins)]
    layers = replace(spectrum, outputs=(result,), options=options), view(result, last.output)
    return [replace(each, origins=origins) for each in layers]
