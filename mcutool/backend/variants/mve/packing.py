"""Puts constants in the forms that vector.inc and product.inc take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.packing import (
    Channels,
    bytes_to_words,
    channel_scales,
    in_groups,
    interleave,
    nibbles_to_bytes,
    pad_to,
)
from mcutool.ir.graph import Array
from mcutool.ops.conv import Conv
from mcutool.ops.window import Window

VECTOR = 16
"""The bytes in a vector."""
LANES = 4
"""The int32 sums in a vector."""


def vectors(nbytes: int) -> int:
    return -(-nbytes // VECTOR)


@dataclass(frozen=True)
class Scales:
    """A convolution's factors, with one entry for each output channel."""

    multipliers: Array
    shifts: Array
    output_format: tuple[int, ...]
    """The arguments of the macro `mcu_mve_output_format`, up to `per_channel`."""

    @classmethod
    def of(cls, kernel: Conv) -> Self:
        to, (multipliers, shifts) = kernel.requantization, channel_scales(kernel)
        # A channel that is multiplied by zero need not cost the others an unshifted layer's code.
        shifts[multipliers == 0] = -1
        unshifted = int(shifts.max() >= 0)
        return cls(multipliers, shifts, (to.zero_point, to.range.low, to.range.high, unshifted))

    def by_vector(self, channels: Array) -> Array:
        """A row of words for each row of four channel numbers."""
        shifts = self.shifts[channels]
        left = [bytes_to_words(np.maximum(shifts, 0))] if self.shifts.max() >= 0 else []
        return np.hstack([*left, self.multipliers[channels], bytes_to_words(np.minimum(shifts, 0))])

    def shared(self) -> Array:
        """The words for a factor that every channel has."""
        return np.array([max(self.shifts[0], 0), self.multipliers[0], min(self.shifts[0], 0)])


@dataclass(frozen=True)
class PackedMatrix:
    """A matrix of weights, packed for product.inc."""

    packed: NDArray[np.uint32]
    arguments: tuple[int, ...]
    """The arguments of the macro `mcu_mve_begin_product`."""

    @classmethod
    def of(cls, kernel: Conv, runs: int = 1) -> Self:
        """Each line of the window is `runs` runs, which are taken down it and then across."""
        window, channels, scales = kernel.window, Channels.of(kernel), Scales.of(kernel)
        count, group = window.output_channels, _group(window)
        per_channel = kernel.requantization.per_channel

        in_order = channels.weights.reshape(count, window.y.taps, runs, -1).swapaxes(1, 2)
        weights = pad_to(in_order.reshape(count, -1), VECTOR, -1).reshape(count, -1, VECTOR)
        fours = in_groups(np.arange(count), LANES)
        endings = channels.biases[fours]
        if per_channel:
            endings = np.hstack([endings, scales.by_vector(fours)])

        parts = [] if per_channel else [scales.shared()]
        for first in range(0, count, group):
            tile = weights[first : first + group]
            if channels.nibbles:
                tile = nibbles_to_bytes(np.moveaxis(in_groups(tile, 2)[:, ::-1], 1, -1))[..., 0]
            parts.append(bytes_to_words(tile.swapaxes(0, 1)))
            parts.append(endings[first // LANES : (first + group) // LANES])
        shape = weights.shape[1], group, count, int(channels.nibbles)
        return cls(
            packed=interleave(*(part.reshape(1, -1) for part in parts)),
            arguments=(*shape, *scales.output_format, int(per_channel)),
        )


def product_cycles(window: Window) -> int:
    """The cycles of an output row. A vector instruction takes two, and loads overlap products."""
    steps = vectors(window.y.taps * window.x.taps * window.input_channels)
    channels, fours = window.output_channels, -(-window.output_channels // LANES)
    pairs, single = divmod(window.x.output, 2)
    per_pair = 15 + steps * (4 * channels + 2 * fours) + 36 * fours
    per_single = 5 + steps * (2 * channels + 2 * fours) + 22 * fours
    return 80 + pairs * per_pair + single * per_single


def _group(window: Window) -> int:
    """The channels in a tile. A row of one pixel has all eight sums to itself."""
    return 2 * LANES if window.x.output == 1 else LANES
