"""Convolutions as a matrix product over tiles of pixels, alone or with an addition after them."""

from dataclasses import replace
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.affine import fit_affine
from mcutool.backend.variants.convolution import is_packable, is_padded, line_list, output_pixels
from mcutool.backend.variants.dsp.pairs import Pairs
from mcutool.backend.variants.dsp.tiling import Tiling, fastest_tiling
from mcutool.backend.variants.packing import Channels, has_nibbles, pad_to
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, OptionalInput, Output, Scratch, WordTable
from mcutool.ops.conv import Conv
from mcutool.ops.conv_add import ConvAdd, replaceable_addend
from mcutool.ops.quantization import Requantization
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_ANOTHER_PAIR = 1 << 16
_ADDITION_CYCLES = 6

_ConvT = TypeVar("_ConvT", bound=Conv)


class TiledConv(Struct):
    """The parameters of `mcu_conv_tiles`. `Tiling` explains those that share its names."""

    input: Input
    addend: OptionalInput = None
    output: Output
    window: Window
    addend_rows_held: int = 0
    groups: int
    pixels: int
    shared_slots: int
    rows_together: int
    origin: int
    """Where in a line the first window starts."""
    stride: int
    packed: WordTable
    group_words: int
    padding: WordTable
    """The input's zero point, in every byte."""
    lines: Scratch
    tile: Scratch
    edge: Scratch
    """Scratch for a padded copy of one run."""
    gather: Fixed[Assembly]
    multiply_tile: Fixed[Assembly]
    multiply_rest: Fixed[Assembly]

    @classmethod
    def of(cls, kernel: Conv, tiling: Tiling, addition: tuple[int, ...] = ()) -> Self:
        window, (packed, packing) = kernel.window, _packed(kernel, tiling)

        def multiply(pixels: int) -> Assembly:
            steps = pixels, tiling.slots, tiling.taps, *tiling.loop(pixels, has_nibbles(kernel))
            stores = window.output_channels, window.output_channels // kernel.groups % 2
            arguments = *steps, *stores, *packing, *addition
            source = "kernels/dsp/conv.inc"
            return Assembly(source, "mcu_conv_multiply", "mcu_conv_multiply_t", arguments)

        zero_points = (kernel.input_zero_point & 0xFF) * 0x01010101
        edge_words = -(-tiling.run_length // WORD) if tiling.straddles else 1
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            groups=kernel.groups,
            pixels=tiling.pixels,
            shared_slots=tiling.taps - 1,
            rows_together=tiling.rows_together,
            origin=-window.x.padding * window.input_channels,
            stride=tiling.stride,
            packed=packed,
            group_words=len(packed) // kernel.groups,
            padding=np.full(tiling.padding_words, zero_points, np.uint32),
            lines=line_list(window),
            tile=View.allocate("tile", DType.UINT32, (tiling.steps, tiling.slots)),
            edge=View.allocate("edge", DType.UINT32, (edge_words,)),
            gather=_gather(tiling),
            multiply_tile=multiply(tiling.pixels),
            multiply_rest=multiply(tiling.rest or tiling.pixels),
        )


class _Packed(NamedTuple):
    packed: NDArray[np.uint32]
    arguments: tuple[int, ...]
    """The macro arguments that describe the packing."""


# The planner tries a layer in many row forms. They share its requantisation, and mostly a packing.
_PACKINGS: WeakKeyDictionary[Requantization, dict[object, _Packed]] = WeakKeyDictionary()


def _packed(kernel: Conv, tiling: Tiling) -> _Packed:
    known = _PACKINGS.setdefault(kernel.requantization, {})
    order = tiling.groups, tiling.taps, tiling.run_length, tiling.pairs_lines
    if (key := (kernel.weights, kernel.bias, kernel.input_zero_point, order)) not in known:
        channels = Channels.of(kernel)
        pairs = _pairs(channels, tiling)
        known[key] = _Packed(pairs.pack(), (int(pairs.form), *channels.output_format))
    return known[key]


def _pairs(channels: Channels, tiling: Tiling) -> Pairs:
    def evened(values: Array) -> Array:
        """No pair may span two groups."""
        groups = values.reshape(tiling.groups, -1, *values.shape[1:])
        return pad_to(groups, 2, 1).reshape(-1, *values.shape[1:])

    even = replace(
        channels,
        biases=evened(channels.biases),
        multipliers=evened(channels.multipliers),
        right_shifts=evened(channels.right_shifts),
    )
    pairs = Pairs.of(even, evened(tiling.in_reading_order(channels.weights)), group=2)
    shifts = pairs.shifts.reshape(tiling.groups, -1).copy()
    shifts[:, :-1] |= _ANOTHER_PAIR
    return replace(pairs, shifts=shifts.reshape(-1, 1))


def _gather(tiling: Tiling) -> Assembly:
    window = tiling.window
    arguments = (
        tiling.slots,
        tiling.run_steps,
        window.y.taps,
        tiling.run_length,
        tiling.pairs_lines,
        tiling.runs,
        window.x.dilation * window.input_channels,
        tiling.stride,
        # Without padding the length is not needed, and more layers share the function.
        window.x.input * window.input_channels * is_padded(window.x),
        is_padded(window.y),
        is_padded(window.x),
        tiling.straddles,
        tiling.widens_together,
    )
    source = "kernels/dsp/gather.inc"
    return Assembly(source, "mcu_conv_gather", "mcu_conv_gather_t", tuple(map(int, arguments)))


class TiledVariant(Variant[_ConvT], Generic[_ConvT]):
    needs = Feature.DSP
    most_pixels: ClassVar[int] = 4

    tiled: TiledConv

    @classmethod
    def tiling(cls, kernel: _ConvT) -> Tiling:
        return fastest_tiling(kernel.window, kernel.groups, cls.most_pixels)

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        return cls.tiling(kernel).cycles() if is_packable(kernel) else None

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        return cls(tiled=TiledConv.of(kernel, cls.tiling(kernel)))

    def rows_at_once(self) -> int:
        return self.tiled.rows_together


class ConvDsp(TiledVariant[Conv]):
    source = "kernels/dsp/conv.h"
    replaces = Conv


class LeanConvDsp(ConvDsp):
    """Never faster than `ConvDsp`, but its tile takes as little as half the scratch."""

    most_pixels = 2


class ConvAddDsp(TiledVariant[ConvAdd]):
    source = "kernels/dsp/conv.h"
    replaces = ConvAdd

    @classmethod
    def cycles(cls, kernel: ConvAdd) -> int | None:
        convolution = super().cycles(kernel)
        if convolution is None or fit_affine(kernel.add, whole_slopes=True) is None:
            return None
        outputs = output_pixels(kernel.window) * kernel.window.output_channels
        return convolution + _ADDITION_CYCLES * outputs

    @classmethod
    def of(cls, kernel: ConvAdd) -> Self:
        affine, limits = fit_affine(kernel.add, whole_slopes=True), kernel.addition.range
        assert affine is not None
        factors = affine.left_slope // 256, affine.right_slope // 256
        addition = *factors, affine.intercept, affine.fraction_bits, limits.low, limits.high
        tiled = TiledConv.of(kernel, cls.tiling(kernel), addition)
        return cls(
            tiled=replace(tiled, addend=kernel.addend, addend_rows_held=kernel.addend_rows_held)
        )

    def in_place(self) -> tuple[View, ...]:
        tiled = self.tiled
        assert tiled.addend is not None
        return replaceable_addend(tiled.input, tiled.addend, tiled.output)
