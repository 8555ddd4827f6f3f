"""Finds a requantisation with one multiply and one shift that equals the reference's.

The reference's output never falls as a sum rises, so it is fixed by its thresholds: the least sum
that gives each output. A formula that never falls either, and agrees on both sides of each
threshold, agrees for every sum. The reference rounds negative halves the other way, which no such
formula does, so nearly all the layers that fit end in a ReLU.
"""

import functools
from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from mcutool.backend.variants.packing import Channels
from mcutool.ir.graph import Array
from mcutool.ops.conv import Conv
from mcutool.ops.fixedpoint import INT32_MAX, INT32_MIN
from mcutool.ops.quantization import Requantization

FINE_BITS = 8
"""From here on a start places 255 thresholds finely enough to need no addend."""

_WORD_VALUES = 2**32
_UNBOUNDED = 2**63 - 1
_LARGEST_SHIFT = 21
"""Leaves room in a word for an output and its sign."""
_NUDGES = 0, 1, -1, 2, -2, 3, -3
"""Adjustments to try on a start that has no addend to help it."""


@dataclass(frozen=True)
class AffineScales:
    """For each channel, a sum is `(products << bits) + start`, and its output before the clamp is
    `((sum * multiplier >> 32) + addend) >> (shift + bits)`. All of that fits in int32.
    """

    starts: Array
    multipliers: Array
    addends: Array
    shift: int
    keeps_weights: Array
    """False for a channel with a constant output, if its weights must be cleared to give that."""


# The planner tries a layer in many row forms, which share its requantisation.
_FITS: WeakKeyDictionary[Requantization, dict[object, AffineScales | None]] = WeakKeyDictionary()


def usual_shift(least_bits: int) -> int:
    """The one that is tried first."""
    return 0 if least_bits > FINE_BITS else 4


def fit_scales(kernel: Conv, bits: Array) -> AffineScales | None:
    """Scales that are proved for every input, if any are found. `bits` has each channel's.

    A channel with `FINE_BITS` or more has an addend of 0.
    """
    known = _FITS.setdefault(kernel.requantization, {})
    if (key := (kernel.weights, kernel.bias, kernel.input_zero_point, bits.tobytes())) not in known:
        search = _ScaleSearch.of(Channels.of(kernel), kernel.requantization, bits)
        known[key] = search.fit() if search else None
    return known[key]


@dataclass(frozen=True)
class _ScaleSearch:
    """Arrays have the channel last. Thresholds and ends are sums of products, with no bias."""

    channels: Channels
    to: Requantization
    bits: Array
    levels: Array
    thresholds: Array
    """For each level, the least that gives an output as high."""
    ends: Array
    """The least and the greatest that any input can give."""

    @classmethod
    def of(cls, channels: Channels, to: Requantization, bits: Array) -> Self | None:
        """None if a sum could wrap, since the output would then fall."""
        weights = channels.weights.reshape(len(bits), -1)
        above, below = np.maximum(weights, 0).sum(axis=1), np.minimum(weights, 0).sum(axis=1)
        ends = np.stack([127 * below - 128 * above, 127 * above - 128 * below])
        right, left = np.maximum(channels.right_shifts, 0), np.maximum(-channels.right_shifts, 0)
        sums = ends + channels.biases
        if not _fit_words(sums, ends << bits) or not _fit_words(sums << left):
            return None
        levels = np.arange(to.range.low + 1, to.range.high + 1)[:, np.newaxis]
        steps = levels - to.zero_point
        unshifted = (steps << right) - (1 << right >> 1) + ((steps <= 0) & (right > 0))
        products = (np.clip(unshifted, INT32_MIN, INT32_MAX + 1) << 31) - 2**30
        thresholds = -(-products // np.maximum(channels.multipliers // 2 << left, 1))
        return cls(channels, to, bits, levels, thresholds - channels.biases, ends)

    @functools.cached_property
    def is_reached(self) -> Array:
        return np.asarray(self.thresholds <= self.ends[1])

    @functools.cached_property
    def is_missed(self) -> Array:
        return np.asarray(self.thresholds > self.ends[0])

    @functools.cached_property
    def varies(self) -> Array:
        return np.asarray((self.is_reached & self.is_missed).any(axis=0))

    @functools.cached_property
    def sides(self) -> Array:
        """The products at each threshold and just below it, as far as inputs reach."""
        return np.stack([self.thresholds, self.thresholds - 1]).clip(self.ends[0], self.ends[1])

    def fit(self) -> AffineScales | None:
        # The largest shift is the most precise, but layers with the same one can share their code.
        largest = min(
            int(self.channels.right_shifts[self.varies].min(initial=_LARGEST_SHIFT)) - 1,
            _LARGEST_SHIFT - int(self.bits.max()),
        )
        usual = min(usual_shift(int(self.bits.min())), largest)
        is_fine = self.bits >= FINE_BITS
        for shift in dict.fromkeys((usual, largest)):
            if shift + self.bits.min() < 1:
                continue
            starts, multipliers, addends = found = np.zeros((3, len(is_fine)), np.int64)
            found[:2, is_fine] = self._only(is_fine)._with_starts(shift)
            found[:, ~is_fine] = self._only(~is_fine)._with_addends(shift)
            scales = AffineScales(starts, multipliers, addends, shift, self.varies | ~is_fine)
            if self._proves(scales):
                return scales
        return None

    def _only(self, chosen: Array) -> Self:
        channels = replace(
            self.channels,
            biases=self.channels.biases[chosen],
            multipliers=self.channels.multipliers[chosen],
            right_shifts=self.channels.right_shifts[chosen],
        )
        thresholds, ends = self.thresholds[:, chosen], self.ends[:, chosen]
        return replace(
            self, channels=channels, bits=self.bits[chosen], thresholds=thresholds, ends=ends
        )

    def _with_addends(self, shift: int) -> tuple[Array, Array, Array]:
        """If any multiplier will do, one of the two beside the reference's will."""
        places = np.maximum(self.channels.right_shifts - shift, 0)
        floors = self.varies * (self.channels.multipliers >> places)
        least, most = self._offsets(floors, shift)
        multipliers = np.minimum(floors + (least > most), INT32_MAX)
        least, most = self._offsets(multipliers, shift)
        least = np.where(least == -_UNBOUNDED, self.to.range.low << 32 + shift + self.bits, least)
        # The offset is start * multiplier + addend * 2**32.
        rows = zip(
            multipliers.tolist(), least.tolist(), np.maximum(least, most).tolist(), strict=True
        )
        found = [_first_multiple_in(each, _WORD_VALUES, low, high) for each, low, high in rows]
        starts = np.array([each or 0 for each in found], np.int64)
        return starts, multipliers, -(starts * multipliers - least >> 32)

    def _offsets(self, multipliers: Array, shift: int) -> tuple[Array, Array]:
        """The range of what may be added to the 64-bit product."""
        at, before = (self.levels << 32 + shift + self.bits) - (
            self.sides << self.bits
        ) * multipliers
        return (
            at.max(axis=0, where=self.is_reached, initial=-_UNBOUNDED),
            (before - 1).min(axis=0, where=self.is_missed, initial=_UNBOUNDED),
        )

    def _with_starts(self, shift: int) -> tuple[Array, Array]:
        """A sum of 0 is where the output reaches 0. That fixes each start, but for a nudge."""
        channels, powers = self.channels, 2.0**self.channels.right_shifts
        unshifted = (-self.to.zero_point - 0.5) * powers - 0.5 * (powers > 1)
        origins = unshifted * 2**32 / np.maximum(channels.multipliers, 1) - channels.biases
        nearest = np.rint(np.clip(-origins * 2**self.bits, INT32_MIN, INT32_MAX)).astype(np.int64)
        # With no weights, a start in the middle of a constant output's range gives that output.
        starts = 2 * (self.to.range.low + self.is_reached.sum(axis=0)) + 1 << 22
        multipliers, is_done = 1 << shift + self.bits + 9, ~self.varies
        for nudge in _NUDGES:
            least, most = self._multipliers(nearest + nudge, shift)
            fits = (least <= most) & ~is_done
            starts = np.where(fits, nearest + nudge, starts)
            multipliers, is_done = np.where(fits, least, multipliers), is_done | fits
            if is_done.all():
                break
        return starts, multipliers

    def _multipliers(self, starts: Array, shift: int) -> tuple[Array, Array]:
        """The range of those for which each `factor * multiplier >= bound`."""
        at, before = (self.sides << self.bits) + starts
        wanted = self.levels << 32 + shift + self.bits
        factors, bounds = np.vstack([at, -before]), np.vstack([wanted, 1 - wanted])
        counts = np.vstack([self.is_reached, self.is_missed])
        floors = -bounds // np.maximum(np.abs(factors), 1)
        least = (-floors).max(axis=0, where=counts & (factors > 0), initial=0)
        most = floors.min(axis=0, where=counts & (factors < 0), initial=INT32_MAX)
        return least, np.where((counts & (factors == 0) & (bounds > 0)).any(axis=0), -1, most)

    def _proves(self, scales: AffineScales) -> bool:
        """Trusts nothing that the searches give, which is their best even where none fits."""
        products = np.sort(np.vstack([*self.sides, self.ends]), axis=0)
        sums = (products * scales.keeps_weights << self.bits) + scales.starts
        raised = (sums * scales.multipliers >> 32) + scales.addends
        outputs = self.to.range.apply(raised >> scales.shift + self.bits)
        return bool(
            _fit_words(sums, raised, scales.multipliers, scales.addends)
            and np.array_equal(outputs, self.to.apply(products + self.channels.biases))
            # Between two sums that are not neighbours, neither output may change.
            and np.all((np.diff(products, axis=0) <= 1) | (np.diff(outputs, axis=0) == 0))
        )


def _fit_words(*arrays: Array) -> bool:
    return all(each.min() >= INT32_MIN and each.max() <= INT32_MAX for each in arrays)


def _first_multiple_in(step: int, modulus: int, low: int, high: int) -> int | None:
    """The least count of steps that is congruent to a number from `low` to `high`.

    It takes as many rounds as Euclid's algorithm does.
    """
    step, low, high = step % modulus, low % modulus, low % modulus + high - low
    if low == 0 or high >= modulus:
        return 0
    if step == 0:
        return None
    if (count := -(-low // step)) * step <= high:
        return count
    laps = _first_multiple_in(modulus, step, -high, -low)
    return None if laps is None else -(-(low + laps * modulus) // step)
