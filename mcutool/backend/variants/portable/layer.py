"""What the drivers in C know of a convolution, whichever inner loop they run."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcutool.backend.variants.convolution import padding_inputs, rows_to_fill_tiles
from mcutool.backend.variants.packing import (
    Channels,
    bytes_to_words,
    has_nibbles,
    in_groups,
    nibbles_to_bytes,
    pad_to,
)
from mcutool.ir.graph import Array, DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.struct import Input, Int8Table, Int32Table, Learned, Output, WordTable
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Requantization
from mcutool.ops.window import Window

JOB_PIXELS = 4
_TOLERATED_WASTE = 1.1
"""Places in a row's jobs for each of its pixels, above which rows share their jobs."""


@dataclass(frozen=True)
class Packing:
    """How an inner loop wants its constants."""

    group: int
    """The channels whose weights are interleaved."""
    step: int = 1
    """The inputs that the loop takes at once. Zeros fill the last step."""
    step_offset: int = 0
    """What the loop adds to a sum at each step, for the bias to take away."""
    weight_offset: int = 0
    nibbles: bool = False
    """Whether a byte has two weights: those of a step, or else those of adjacent channels."""

    def steps(self, kernel: Conv) -> int:
        return -(-window_inputs(kernel) // self.step)

    def weights(self, kernel: Conv) -> Array:
        """Channels by steps by the inputs of a step."""
        flat = kernel.weights.values().reshape(kernel.window.output_channels, -1)
        return pad_to(flat, self.step, 1).reshape(len(flat), -1, self.step).astype(np.int16)

    def groups(self, kernel: Conv) -> Array:
        """A row of bytes for each group."""
        groups = in_groups(self.weights(kernel) + self.weight_offset, self.group)
        if self.nibbles:
            return nibbles_to_bytes(groups.swapaxes(1, 2).reshape(len(groups), -1))
        return np.moveaxis(groups, 1, -1).reshape(len(groups), -1)


class PackedLayer(Struct):
    input: Input
    output: Output
    window: Window
    weights: Learned[WordTable]
    group_bytes: int
    biases: Learned[Int32Table]
    """With the input's zero point folded in."""
    requantization: Requantization
    padding: Learned[Int8Table]
    """A pixel of the input's zero point, where the window meets any padding."""
    first_inner_column: int
    end_inner_column: int
    """The output columns between these two meet no padding at the ends of a line."""
    rows_together: int

    @classmethod
    def of(cls, kernel: Conv, packing: Packing, rows_together: int = 1) -> Self:
        window, x, to = kernel.window, kernel.window.x, kernel.requantization
        groups = packing.groups(kernel)
        biases = Channels.of(kernel).biases - packing.step_offset * packing.steps(kernel)
        # A multiplier of zero may have any shift, and a right shift is the cheapest.
        shifts = np.where(to.multipliers == 0, -1, to.shifts).astype(np.int8)
        return cls(
            input=kernel.input,
            output=kernel.output,
            window=window,
            weights=bytes_to_words(groups.ravel()),
            group_bytes=groups[0].size,
            biases=biases.astype(np.int32),
            requantization=replace(to, shifts=shifts),
            padding=padding_inputs(kernel, window.input_channels),
            first_inner_column=x.inner.start,
            end_inner_column=x.inner.stop,
            rows_together=rows_together,
        )


class DrivenConv(Variant[Conv]):
    replaces = Conv

    layer: PackedLayer

    def rows_at_once(self) -> int:
        return self.layer.rows_together


def tile_packing(kernel: Conv) -> Packing:
    """For loops over a tile. A group's weights for one step take 16 bytes, as its inputs do."""
    nibbles = has_nibbles(kernel)
    return Packing(group=16 if nibbles else 8, step=2, nibbles=nibbles)


def window_inputs(kernel: Conv) -> int:
    """How many products make one output."""
    return math.prod(kernel.weights.shape[1:])


def rows_sharing_jobs(window: Window) -> int:
    return rows_to_fill_tiles(window, JOB_PIXELS, _TOLERATED_WASTE)


def tiled_cycles(kernel: Conv, per_job: int, per_channel: int) -> int:
    """The cycles of `mcu_run_tiles`, given those of its inner loop."""
    window, together = kernel.window, rows_sharing_jobs(kernel.window)
    rows = window.output_rows
    jobs = -(-rows // together) * -(-together * window.x.output // JOB_PIXELS)
    listing = 100 + 150 * window.y.taps + 50 * window.y.taps * window.x.taps
    return rows * (200 + listing) + jobs * (120 + per_job + per_channel * window.output_channels)


def source_list(window: Window, pointer: DType) -> View:
    """Scratch for `mcu_run_tiles`, with elements as wide as the core's pointers."""
    return View.allocate("sources", pointer, (window.y.taps, window.x.taps, JOB_PIXELS))


def tile_of(layer: PackedLayer) -> View:
    """Two bytes for each input of each pixel, at a multiple of 8."""
    return View.allocate("tile", DType.INT64, (layer.group_bytes // DType.INT64.numpy.itemsize,))
