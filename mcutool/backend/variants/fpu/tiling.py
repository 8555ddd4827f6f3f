"""Chooses how a float convolution shares out the FPU's registers. conv.inc defines the terms."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from mcutool.backend.variants.strips import alike_strips
from mcutool.ir.graph import Array, DType
from mcutool.ops.conv import ConvFloat
from mcutool.ops.window import Axis

WEIGHT_CYCLES = {DType.FLOAT32: 3, DType.FLOAT16: 6, DType.INT8: 6}
"""To bring one weight from flash into a register, as a float."""

_REGISTERS = 30
"""The FPU registers for sums, weights and inputs. The other two hold products."""
_MOST_SUMS = 24
_MOST_PIXELS = 16
_MOST_CHANNELS = 4
"""Each takes a core register, to point at its weights."""
_MOST_TAPS_AT_ONCE = 5
_UNROLLINGS = 4
"""The powers of two that are tried, from 1."""
_CACHE_BYTES = 2048
_MOST_CODE_BYTES = 16384
_SLACK = 1.03
"""How much slower than the fastest a tiling may be, if its code is smaller."""


@dataclass(frozen=True)
class RegisterTiling:
    pixels: int
    channels: int
    taps_at_once: int
    unroll: int
    runs: tuple[int, ...]
    row_cycles: int


@dataclass(frozen=True)
class _Row:
    """All of a convolution that decides its tiling."""

    x: Axis
    lines: int
    depth: int
    """The input channels of a group."""
    filters: int
    """Its output channels."""
    groups: int
    weights: DType


@dataclass(frozen=True)
class _Tilings:
    """Each array has an element for every tiling that the registers allow."""

    row: _Row
    pixels: Array
    channels: Array
    taps_at_once: Array
    unroll: Array

    @classmethod
    def of(cls, row: _Row) -> Self:
        x = row.x
        shares_inputs = x.dilation == 1 and x.stride < min(x.taps, _MOST_TAPS_AT_ONCE)
        most_taps = min(x.taps, _MOST_TAPS_AT_ONCE) if shares_inputs else 1
        sizes = min(x.output, _MOST_PIXELS), _MOST_CHANNELS, most_taps, _UNROLLINGS
        pixels, channels, taps, power = np.indices(sizes).reshape(len(sizes), -1) + 1
        unroll = 1 << (power - 1)
        kept = (
            (row.filters % channels == 0)
            & (unroll <= row.depth)
            & (pixels * channels <= _MOST_SUMS)
            & ((pixels + taps) * channels < _REGISTERS)
        )
        return cls(row, pixels[kept], channels[kept], taps[kept], unroll[kept])

    def row_cycles(self) -> Array:
        whole, rest = np.divmod(self.row.x.output, self.pixels)
        strips = whole * self._tile_cycles(self.pixels) + (rest > 0) * self._tile_cycles(rest)
        return np.asarray(160 + strips * (self.row.filters * self.row.groups // self.channels))

    def code_bytes(self) -> Array:
        widths = range(1, self.pixels.max() + 1)
        runs = np.array([0, *(len(alike_strips(self.row.x, pixels)) for pixels in widths)])
        loops = runs[self.pixels] * self._loop_bytes(self.pixels)
        return np.asarray(loops + self._finish_bytes(self.pixels))

    def _input_loads(self, pixels: Array) -> tuple[Array, Array]:
        """The loads of inputs in one step, and how many of them follow no other load."""
        x, registers = self.row.x, _REGISTERS - (self.pixels + self.taps_at_once) * self.channels
        sets, rest = np.divmod(x.taps, self.taps_at_once)
        sizes = np.stack([self.taps_at_once, rest])
        loads = ((pixels - 1) * np.minimum(x.stride, sizes) + sizes) * (sizes > 0)
        firsts = -(-loads // registers)
        return sets * loads[0] + loads[1], sets * firsts[0] + firsts[1]

    def _loop_bytes(self, pixels: Array) -> Array:
        per_weight = 2 * pixels + (1 if self.row.weights is DType.FLOAT32 else 3)
        step = self.row.x.taps * self.channels * per_weight + self._input_loads(pixels)[0]
        return np.asarray(140 + 4 * step * (self.unroll + self.row.depth % self.unroll))

    def _finish_bytes(self, pixels: Array) -> Array:
        return np.asarray(40 + 22 * pixels * self.channels)

    def _tile_cycles(self, pixels: Array) -> Array:
        row, passes = self.row, self.row.depth // self.unroll
        per_weight = 2 * pixels + WEIGHT_CYCLES[row.weights]
        # A load that follows another takes one cycle, and any other takes two.
        step = row.x.taps * self.channels * per_weight + sum(self._input_loads(pixels))
        line = row.depth * step + (passes + 1) * (5 + self.channels)
        loop_bytes = self._loop_bytes(pixels)
        tile_bytes = loop_bytes + self._finish_bytes(pixels)
        missed = np.where(
            loop_bytes > _CACHE_BYTES,
            loop_bytes * row.lines * passes,
            tile_bytes * (tile_bytes > _CACHE_BYTES),
        )
        ending = (6 * pixels + 4) * self.channels + pixels + 35
        return np.asarray(row.lines * line + ending + 3 * missed // 16)


def best_tiling(kernel: ConvFloat) -> RegisterTiling | None:
    """None if the window is so wide that any tiling would take too much code."""
    window, groups = kernel.window, kernel.groups
    channels = window.input_channels // groups, window.output_channels // groups
    return _best(_Row(window.x, window.y.taps, *channels, groups, kernel.weights.dtype))


@functools.lru_cache(maxsize=256)
def _best(row: _Row) -> RegisterTiling | None:
    every = _Tilings.of(row)
    cycles, code_bytes = every.row_cycles(), every.code_bytes()
    if not (fits := code_bytes <= _MOST_CODE_BYTES).any():
        return None
    (fast,) = np.nonzero(fits & (cycles <= _SLACK * cycles[fits].min()))
    best = fast[np.lexsort((cycles[fast], code_bytes[fast]))[0]]
    pixels, channels, taps, unroll = (
        int(each[best]) for each in (every.pixels, every.channels, every.taps_at_once, every.unroll)
    )
    runs = alike_strips(row.x, pixels)
    return RegisterTiling(pixels, channels, taps, unroll, runs, int(cycles[best]))
