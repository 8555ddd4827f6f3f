"""The ways to cut a convolution into tiles of pixels, and what each costs."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutool.backend.variants.convolution import OWN_CODE_CYCLES
from mcutool.backend.variants.dsp.pairs import in_step_order
from mcutool.backend.variants.dsp.reach import LARGEST_OFFSET
from mcutool.backend.variants.packing import pad_to
from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import WORD
from mcutool.ops.window import Window

_MOST_SHARED_TAPS = 8
_SHORT_RUN = 16
"""Runs up to this long are cheaper to widen for all of a tile's pixels together."""
_TAP_CYCLES = {1: 7.5, 2: 10.5, 3: 14, 4: 18}
"""The cycles for one word of weights, by the number of pixels that it feeds."""
_UNROLLED_TAPS = 18
"""About 900 bytes of code for four pixels."""
_CODE_CYCLES = 600
"""The cost of bringing one more function into the instruction cache."""


@dataclass(frozen=True)
class Tiling:
    """A convolution's loop tiling. gather.inc and conv_steps.inc explain its terms."""

    window: Window
    groups: int
    pixels: int
    taps: int
    """The slots of a window where windows share them, or 1 where each pixel has its own."""

    @classmethod
    def choices(cls, window: Window, groups: int, most_pixels: int) -> Iterator["Tiling"]:
        x = window.x
        can_share = x.stride <= 2 and x.dilation == 1 and x.stride < x.taps <= _MOST_SHARED_TAPS
        for pixels in range(1, most_pixels + 1):
            if (pixels - 1) * window.output_channels < LARGEST_OFFSET:
                yield cls(window, groups, pixels, 1)
                if can_share:
                    yield cls(window, groups, pixels, x.taps)

    @property
    def slots_apart(self) -> int:
        """From one pixel's first slot to the next one's."""
        return self.window.x.stride if self.taps > 1 else 1

    @property
    def slots(self) -> int:
        return (self.pixels - 1) * self.slots_apart + self.taps

    @property
    def tap_order(self) -> tuple[int, ...]:
        return tuple(sorted(range(self.taps), key=lambda tap: (-(tap % self.slots_apart), -tap)))

    @property
    def rest(self) -> int:
        """The pixels that whole tiles leave at the end of a row."""
        return self.window.x.output % self.pixels

    @property
    def rows_together(self) -> int:
        """The fewest rows that make whole tiles, where a tile can span rows, or else 1."""
        rows = self.pixels // math.gcd(self.pixels, self.window.x.output)
        can_span = self.taps == self.groups == 1 and rows <= self.window.adjacent_rows
        return rows if can_span else 1

    @property
    def depth(self) -> int:
        return self.window.input_channels // self.groups

    @property
    def stride(self) -> int:
        """From one slot's inputs to the next one's."""
        return self.window.x.stride // self.slots_apart * self.window.input_channels

    @functools.cached_property
    def runs(self) -> int:
        x = self.window.x
        return 1 if self.taps > 1 or x.dilation == self.groups == 1 else x.taps

    @functools.cached_property
    def run_length(self) -> int:
        return self.window.x.taps * self.depth // (self.taps * self.runs)

    @property
    def pairs_lines(self) -> bool:
        """Whether two lines put their odd inputs in one step."""
        length = self.run_length
        return length % 2 == 1 and length <= _SHORT_RUN and self.window.y.taps > 1

    @property
    def run_steps(self) -> int:
        length = self.run_length if self.pairs_lines else self.run_length + self.run_length % 2
        return -(-self.window.y.taps * length // 2)

    @functools.cached_property
    def steps(self) -> int:
        return self.runs * self.run_steps

    @property
    def straddles(self) -> bool:
        """Whether a run can be partly padding."""
        return self.window.x.is_padded and self.run_length > self.depth

    @property
    def widens_together(self) -> bool:
        """Whether a tile's slots are widened together."""
        is_short = max(self.run_length, self.stride // 2) <= _SHORT_RUN
        return is_short and self.taps == 1 and 1 < self.pixels <= self.window.x.output

    @property
    def padding_words(self) -> int:
        """The most that is read from a line of padding."""
        if not self.window.y.is_padded:
            return 1
        return -(-(self.run_length + self.widens_together * (self.slots - 1) * self.stride) // WORD)

    def in_reading_order(self, weights: Array) -> Array:
        """Takes OHWI weights to a row for each channel, with zeros where a step is half empty."""
        channels, lines = weights.shape[:2]
        runs = in_step_order(weights.reshape(channels, lines, -1, self.run_length).swapaxes(1, 2))
        if self.pairs_lines:
            runs[:, :, 1::2] = np.roll(runs[:, :, 1::2], 1, axis=-1)
        else:
            runs = pad_to(runs, 2, -1)
        steps = pad_to(runs.reshape(*runs.shape[:2], -1), 2, -1).reshape(channels, self.taps, -1, 2)
        return steps[:, self.tap_order].swapaxes(1, 2).reshape(channels, -1)

    def loop(self, pixels: int, nibbles: bool = False) -> tuple[int, int, int]:
        """The steps before the loop, those in it, and its passes."""
        taps = _UNROLLED_TAPS if pixels == self.pixels else self._rest_taps
        # A word of nibbles serves two taps, and every pass must start at the same one.
        multiple = 2 if nibbles and self.taps % 2 else 1
        return _loop(self.steps, max(taps // self.taps, multiple + 1), multiple)

    @property
    def _rows_alone(self) -> int:
        """How many rows share no tile with another."""
        rows, together = self.window.output_rows, self.rows_together
        held = min(self.window.adjacent_rows, rows)
        return rows if together == 1 else rows * (held % together) // held

    @property
    def _rest_taps(self) -> int:
        """Pixels that are seldom left over get little code."""
        is_rare = 16 * self._rows_alone <= self.window.output_rows
        return 2 if is_rare else 12

    def cycles(self) -> int:
        window, alone = self.window, self._rows_alone
        rows, width = window.output_rows, window.x.output
        tiles = (rows - alone) * width // self.pixels + alone * (width // self.pixels)
        group = tiles * self._tile_cycles(self.pixels)
        if self.rest:
            group += alone * self._tile_cycles(self.rest) + _CODE_CYCLES
        return round(OWN_CODE_CYCLES + self.groups * group + rows * (90 + 20 * window.y.taps))

    def _tile_cycles(self, pixels: int) -> float:
        lines, slots = self.window.y.taps, (pixels - 1) * self.slots_apart + self.taps
        gathering = 40 + 1.6 * slots * lines * self.run_length
        gathering += 9 * lines if self.widens_together else slots * (10 + 9 * lines)
        step = self.taps * _TAP_CYCLES[pixels]
        if pixels == 4:
            step -= 3 * (self.taps - self.slots_apart)
        pair = self.steps * step + 6 * self.loop(pixels)[2] + 24 + 12 * pixels
        pairs = -(-self.window.output_channels // self.groups // 2)
        return 70 + self.runs * gathering + pairs * pair


# Each variant of a kernel asks, once for its estimate and again to be built.
@functools.lru_cache(maxsize=64)
def fastest_tiling(window: Window, groups: int, most_pixels: int) -> Tiling:
    return min(Tiling.choices(window, groups, most_pixels), key=Tiling.cycles)


@functools.cache
def _loop(steps: int, limit: int, multiple: int) -> tuple[int, int, int]:
    """With code for no more than `limit` steps, and a multiple of `multiple` in the loop."""
    if steps <= limit:
        return steps, 0, 0
    # With no step before the loop, starting the sums costs as much as a pass.
    loops = (
        (steps - passes * copies, copies, passes)
        for copies in range(multiple, limit + 1, multiple)
        for passes in (steps // copies, (steps - 1) // copies)
        if steps - passes * copies + copies <= limit + 1
    )
    return min(loops, key=lambda loop: (loop[2] + (loop[0] == 0), loop[0] + loop[1]))
