"""Convolutions as a matrix product over tiles of pixels, alone or with an addition after them."""

from dataclasses import replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.affine import fit_affine
from mcutool.backend.variants.convolution import is_packable, line_list
from mcutool.backend.variants.dsp.pairs import PackedPairs, PairForm, packed_once
from mcutool.backend.variants.dsp.tiling import Tiling, fastest_tiling
from mcutool.backend.variants.dsp.updatable import (
    USUAL_FORMAT,
    at_worst,
    general_channels,
    headed,
    one_or_either,
)
from mcutool.backend.variants.packing import Channels, has_nibbles
from mcutool.backend.variants.staging import Stageable, StagedTable, Staging
from mcutool.backend.variants.thresholds import usual_shift
from mcutool.ir.graph import DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import (
    Fixed,
    Input,
    Learned,
    OptionalInput,
    Output,
    Scratch,
    WordTable,
)
from mcutool.ops.conv import Conv
from mcutool.ops.conv_add import ConvAdd, replaceable_addend
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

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
    slots_apart: int
    shared_slots: int
    rows_together: int
    origin: int
    """Where in a line the first window starts."""
    stride: int
    """From one window to the next."""
    table: StagedTable
    group_words: int
    padding: Learned[WordTable]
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
        window, (words, packings) = kernel.window, _table(kernel, tiling)

        def multiply(pixels: int) -> Assembly:
            slots = tiling.slots, tiling.taps, tiling.slots_apart
            steps = pixels, *slots, *tiling.loop(pixels, has_nibbles(kernel))
            stores = window.output_channels, window.output_channels // kernel.groups
            macro = "kernels/dsp/conv.inc", "mcu_conv_multiply", "mcu_conv_multiply_t"
            return one_or_either(
                [Assembly(*macro, (*steps, *stores, *p, *addition)) for p in packings]
            )

        zero_points = (kernel.input_zero_point & 0xFF) * 0x01010101
        edge_words = -(-tiling.run_length // WORD) if tiling.straddles else 1
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            groups=kernel.groups,
            pixels=tiling.pixels,
            slots_apart=tiling.slots_apart,
            shared_slots=tiling.taps - tiling.slots_apart,
            rows_together=tiling.rows_together,
            origin=-window.x.padding * window.input_channels,
            stride=window.x.stride * window.input_channels,
            table=StagedTable(packed=words),
            group_words=len(words) // kernel.groups,
            padding=np.full(tiling.padding_words, zero_points, np.uint32),
            lines=line_list(window),
            tile=View.allocate("tile", DType.UINT32, (tiling.steps, tiling.slots)),
            edge=View.allocate("edge", DType.UINT32, (edge_words,)),
            gather=_gather(tiling),
            multiply_tile=multiply(tiling.pixels),
            multiply_rest=multiply(tiling.rest or tiling.pixels),
        )


def _table(kernel: Conv, tiling: Tiling) -> tuple[NDArray[np.uint32], list[tuple[int, ...]]]:
    """The words, and the arguments that describe them to each loop."""
    own = _packed(kernel, tiling)
    if not kernel.is_updatable:
        return own.words, [own.arguments]
    form, general = PairForm.usual(has_nibbles(kernel)), _packed(kernel, tiling, is_general=True)
    usual = int(form), *(bits + usual_shift(min(form.bits)) for bits in form.bits), *USUAL_FORMAT
    words = own.words if own.arguments == usual else None
    return headed(kernel, words, general.words, kernel.groups), [usual, general.arguments]


def _packed(kernel: Conv, tiling: Tiling, is_general: bool = False) -> PackedPairs:
    def pack() -> PackedPairs:
        channels = general_channels(kernel) if is_general else Channels.of(kernel)
        return PackedPairs.of(kernel, channels, tiling.in_reading_order(channels.weights))

    order = tiling.groups, tiling.tap_order, tiling.run_length, tiling.pairs_lines, is_general
    return packed_once(kernel, order, pack)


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
        window.x.input * window.input_channels * window.x.is_padded,
        window.y.is_padded,
        window.x.is_padded,
        tiling.straddles,
        tiling.widens_together,
    )
    source = "kernels/dsp/gather.inc"
    return Assembly(source, "mcu_conv_gather", "mcu_conv_gather_t", tuple(map(int, arguments)))


class TiledVariant(Variant[_ConvT], Stageable, Generic[_ConvT]):
    needs = Feature.DSP
    most_pixels: ClassVar[int] = 4

    tiled: TiledConv

    @classmethod
    def tiling(cls, kernel: _ConvT) -> Tiling:
        return fastest_tiling(kernel.window, kernel.groups, cls.most_pixels)

    @classmethod
    def cycles(cls, kernel: _ConvT) -> int | None:
        return at_worst(kernel, cls.tiling(kernel).cycles()) if is_packable(kernel) else None

    @classmethod
    def of(cls, kernel: _ConvT) -> Self:
        return cls(tiled=TiledConv.of(kernel, cls.tiling(kernel)))

    def rows_at_once(self) -> int:
        return self.tiled.rows_together

    def staging(self) -> Staging:
        tiled = self.tiled
        return tiled.table.staging(tiled.window, tiled.window.output_pixels // tiled.pixels)

    def staged(self) -> Self:
        return replace(self, tiled=replace(self.tiled, table=self.tiled.table.in_ram()))


class ConvDsp(TiledVariant[Conv]):
    source = "kernels/dsp/conv.h"
    replaces = Conv
    suits_updates = True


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
        outputs = kernel.window.output_pixels * kernel.window.output_channels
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
