"""1x1 convolutions with few enough input channels for a tile to lie on the stack."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import is_dense
from mcutool.backend.variants.dsp.pairs import (
    PackedPairs,
    in_step_order,
    packed_once,
)
from mcutool.backend.variants.packing import Channels, has_nibbles
from mcutool.backend.variants.staging import Stageable, StagedTable, Staging
from mcutool.ir.program import Variant, View
from mcutool.ir.program.buffers import WORD
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window
from mcutool.targets.cpu import Feature

_PIXELS = 4
_CAPACITIES = 16, 64
"""The input channels that a function may hold. Each takes 8 bytes of stack and 24 of code."""


class PointwiseDsp(Variant[Conv], Stageable):
    source = "kernels/dsp/pointwise.h"
    replaces = Conv
    needs = Feature.DSP

    input: Input
    output: Output
    window: Window
    table: StagedTable
    joins_rows: bool
    """Whether each row's inputs follow on from those of the row before."""
    make_run: Fixed[Assembly]

    @classmethod
    def cycles(cls, kernel: Conv) -> int | None:
        window, depth = kernel.window, kernel.window.input_channels
        if not is_dense(kernel) or depth % WORD or depth > _CAPACITIES[-1]:
            return None
        if not _packed(kernel).is_affine:
            return None
        pairs, steps = -(-window.output_channels // 2), depth // 2
        tile = 60 + 7 * depth + pairs * (57 + steps * (18 if has_nibbles(kernel) else 17))
        lone = sum(pixels > 1 and pixels % _PIXELS == 1 for pixels in _runs(window))
        return 150 + _tiles(window) * tile - lone * pairs * 7 * (steps - 2)

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        window, packing, limits = kernel.window, _packed(kernel), kernel.requantization.range
        capacity = next(each for each in _CAPACITIES if each >= window.input_channels)
        arguments = (
            *(capacity // WORD, window.output_channels % 2, int(packing.form)),
            *(*packing.shifts, limits.low, limits.high),
        )
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            table=StagedTable(packed=packing.words),
            joins_rows=_joins_rows(window),
            make_run=Assembly(
                "kernels/dsp/pointwise.inc", "mcu_pointwise_run", "mcu_pointwise_run_t", arguments
            ),
        )

    def rows_at_once(self) -> int:
        rows = _PIXELS // math.gcd(_PIXELS, self.window.x.output)
        return rows if self.joins_rows and rows <= self.window.adjacent_rows else 1

    def in_place(self) -> tuple[View, ...]:
        window = self.window
        rows = window.output_rows
        is_whole = window.input_rows_held == window.output_rows_held == rows
        return (
            (self.input,)
            if is_whole and self.output.size == self.input.size and self.joins_rows
            else ()
        )

    def staging(self) -> Staging:
        return self.table.staging(self.window, _tiles(self.window))

    def staged(self) -> Self:
        return replace(self, table=self.table.in_ram())


def _joins_rows(window: Window) -> bool:
    return all(axis.stride == 1 and axis.input == axis.output for axis in (window.y, window.x))


def _runs(window: Window) -> list[int]:
    """The pixels that each call of the assembly makes."""
    rows = window.output_rows
    together = window.adjacent_rows if _joins_rows(window) else 1
    return [min(together, rows - row) * window.x.output for row in range(0, rows, together)]


def _tiles(window: Window) -> int:
    return sum(-(-pixels // _PIXELS) for pixels in _runs(window))


def _packed(kernel: Conv) -> PackedPairs:
    def pack() -> PackedPairs:
        channels = Channels.of(kernel)
        steps = np.roll(in_step_order(channels.weights[:, 0, 0]), WORD, axis=-1)
        return PackedPairs.of(kernel, channels, steps)

    return packed_once(kernel, PointwiseDsp, pack)
