"""Chooses how a float convolution shares out the FPU's registers. conv.inc defines the terms."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mcutool.backend.variants.strips import alike_strips
from mcutool.ir.graph import DType
from mcutool.ops.conv import ConvFloat

WEIGHT_CYCLES = {DType.FLOAT32: 3, DType.FLOAT16: 6, DType.INT8: 6}
"""To bring one weight from flash into a register, as a float."""

_REGISTERS = 30
"""The FPU registers for sums, weights and inputs. The other two hold products."""
_MOST_SUMS = 24
_MOST_PIXELS = 16
_MOST_CHANNELS = 4
"""Each takes a core register, to point at its weights."""
_MOST_TAPS_AT_ONCE = 5
_CACHE_BYTES = 2048
_MOST_CODE_BYTES = 16384
_SLACK = 1.03
"""How much slower than the fastest a tiling may be, if its code is smaller."""


@dataclass(frozen=True)
class RegisterTiling:
    kernel: ConvFloat
    pixels: int
    channels: int
    taps_at_once: int
    unroll: int

    @property
    def input_registers(self) -> int:
        return _REGISTERS - (self.pixels + self.taps_at_once) * self.channels

    @cached_property
    def runs(self) -> tuple[int, ...]:
        return alike_strips(self.kernel.window.x, self.pixels)

    @cached_property
    def cycles(self) -> int:
        window = self.kernel.window
        whole, rest = divmod(window.x.output, self.pixels)
        row = whole * self._tile_cycles(self.pixels) + (self._tile_cycles(rest) if rest else 0)
        return window.batches * window.y.output * (160 + row * self._tiles_in_strip)

    @cached_property
    def code_bytes(self) -> int:
        return len(self.runs) * self._loop_bytes(self.pixels) + self._finish_bytes(self.pixels)

    @property
    def _depth(self) -> int:
        return self.kernel.window.input_channels // self.kernel.groups

    @property
    def _tiles_in_strip(self) -> int:
        return self.kernel.window.output_channels // self.channels

    def _input_loads(self, pixels: int) -> list[int]:
        """The loads of inputs in one step, for each set of taps taken at once."""
        x = self.kernel.window.x
        sizes = (min(self.taps_at_once, x.taps - t) for t in range(0, x.taps, self.taps_at_once))
        return [(pixels - 1) * min(x.stride, size) + size for size in sizes]

    def _loop_bytes(self, pixels: int) -> int:
        weights = self.kernel.window.x.taps * self.channels
        per_weight = 1 if self.kernel.weights.dtype is DType.FLOAT32 else 3
        step = weights * (2 * pixels + per_weight) + sum(self._input_loads(pixels))
        return 140 + 4 * step * (self.unroll + self._depth % self.unroll)

    def _finish_bytes(self, pixels: int) -> int:
        return 40 + 22 * pixels * self.channels

    def _tile_cycles(self, pixels: int) -> int:
        window = self.kernel.window
        # A load that follows another takes one cycle, and any other takes two.
        loads = sum(n + -(-n // self.input_registers) for n in self._input_loads(pixels))
        per_weight = 2 * pixels + WEIGHT_CYCLES[self.kernel.weights.dtype]
        step = window.x.taps * self.channels * per_weight + loads
        line = self._depth * step + (self._depth // self.unroll + 1) * (5 + self.channels)
        loop_bytes, finish_bytes = self._loop_bytes(pixels), self._finish_bytes(pixels)
        missed = 0 if loop_bytes + finish_bytes <= _CACHE_BYTES else loop_bytes + finish_bytes
        if loop_bytes > _CACHE_BYTES:
            missed = loop_bytes * window.y.taps * (self._depth // self.unroll)
        return (
            window.y.taps * line + (6 * pixels + 4) * self.channels + pixels + 35 + 3 * missed // 16
        )


def _tilings(kernel: ConvFloat) -> Iterator[RegisterTiling]:
    window, x = kernel.window, kernel.window.x
    shares_inputs = x.dilation == 1 and x.stride < min(x.taps, _MOST_TAPS_AT_ONCE)
    for pixels, channels, taps, unroll in itertools.product(
        range(1, min(x.output, _MOST_PIXELS) + 1),
        range(1, _MOST_CHANNELS + 1),
        range(1, min(x.taps, _MOST_TAPS_AT_ONCE) + 1) if shares_inputs else (1,),
        (1, 2, 4, 8),
    ):
        tiling = RegisterTiling(kernel, pixels, channels, taps, unroll)
        if (
            window.output_channels // kernel.groups % channels == 0
            and unroll <= window.input_channels // kernel.groups
            and pixels * channels <= _MOST_SUMS
            and tiling.input_registers > 0
            and tiling.code_bytes <= _MOST_CODE_BYTES
        ):
            yield tiling


def best_tiling(kernel: ConvFloat) -> RegisterTiling | None:
    """None if the window is so wide that any tiling would take too much code."""
    tilings = list(_tilings(kernel))
    limit = _SLACK * min((tiling.cycles for tiling in tilings), default=0)
    fast = (tiling for tiling in tilings if tiling.cycles <= limit)
    return min(fast, key=lambda tiling: (tiling.code_bytes, tiling.cycles), default=None)
