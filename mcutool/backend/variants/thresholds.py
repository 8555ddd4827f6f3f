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
_FEW_LEVELS = 8
_SIDES = np.array([0, 1]).reshape(2, 1, 1)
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
    to = kernel.requantization
    levels_below_zero = to.zero_point - to.range.low
    if min(levels_below_zero, to.range.high - to.zero_point) > _FEW_LEVELS and to.shifts.min() < 0:
        return None  # Halves round both ways, so the search would be in vain.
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
        sides = self.thresholds - _SIDES
        return np.asarray(np.minimum(np.maximum(sides, self.ends[0], out=sides), self.ends[1]))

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
            if not is_fine.all():
                found[:, ~is_fine] = self._only(~is_fine)._with_addends(shift)
            scales = AffineScales(starts, multipliers, addends, shift, self.varies | ~is_fine)
            if self._proves(scales):
                return scales
        return None

    def _only(self, chosen: Array) -> Self:
        if chosen.all():
            return self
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
        least = np.where(least == -_UNBOUNDED, self.to.range.low << (32 + shift + self.bits), least)
        # The offset is start * multiplier + addend * 2**32.
        rows = zip(
            multipliers.tolist(), least.tolist(), np.maximum(least, most).tolist(), strict=True
        )
        found = [_first_multiple_in(each, _WORD_VALUES, low, high) for each, low, high in rows]
        starts = np.array([each or 0 for each in found], np.int64)
        return starts, multipliers, -((starts * multipliers - least) >> 32)

    def _offsets(self, multipliers: Array, shift: int) -> tuple[Array, Array]:
        """The range of what may be added to the 64-bit product."""
        levels = self.levels << (32 + shift + self.bits)
        at, before = levels - self.sides * (multipliers << self.bits)
        return (
            np.where(self.is_reached, at, -_UNBOUNDED).max(axis=0, initial=-_UNBOUNDED),
            np.where(self.is_missed, before - 1, _UNBOUNDED).min(axis=0, initial=_UNBOUNDED),
        )

    def _with_starts(self, shift: int) -> tuple[Array, Array]:
        """A sum of 0 is where the output reaches 0. That fixes each start, but for a nudge."""
        channels, powers = self.channels, 2.0**self.channels.right_shifts
        unshifted = (-self.to.zero_point - 0.5) * powers - 0.5 * (powers > 1)
        origins = unshifted * 2**32 / np.maximum(channels.multipliers, 1) - channels.biases
        nearest = np.rint(np.clip(-origins * 2**self.bits, INT32_MIN, INT32_MAX)).astype(np.int64)
        # With no weights, a start in the middle of a constant output's range gives that output.
        starts = (2 * (self.to.range.low + self.is_reached.sum(axis=0)) + 1) << 22
        multipliers, pending = 1 << (shift + self.bits + 9), self.varies.copy()
        for nudge in _NUDGES:
            if not pending.any():
                break
            found = self._only(pending)._multipliers(nearest[pending] + nudge, shift)
            fitting = np.flatnonzero(pending)[found > 0]
            starts[fitting], multipliers[fitting] = nearest[fitting] + nudge, found[found > 0]
            pending[fitting] = False
        return starts, multipliers

    def _multipliers(self, starts: Array, shift: int) -> Array:
        """The middle one of those that fit, or 0. Floats will do, since a proof follows.

        A multiplier sets how many products make one level, and each threshold bounds that width.
        """
        origins, levels = -starts / 2.0**self.bits, self.levels.astype(np.float64)
        at = np.where(self.is_reached, self.sides[0], np.inf) - origins
        before = np.where(self.is_missed, self.sides[1], -np.inf) - origins
        zero, above = np.searchsorted(self.levels[:, 0], (0, 1))
        narrowest = np.maximum(
            (before[above:] / levels[above:]).max(axis=0, initial=0),
            (at[:zero] / levels[:zero]).max(axis=0, initial=0),
        )
        widest = np.minimum(
            (at[above:] / levels[above:]).min(axis=0, initial=np.inf),
            (before[:zero] / levels[:zero]).min(axis=0, initial=np.inf),
        )
        scale = 2.0 ** (32 + shift)
        least, most = scale / np.maximum([widest, narrowest], scale / 2**31)
        middle = np.rint((least + most) / 2)
        crosses_zero = ((at[zero:above] >= 0) & (before[zero:above] < 0)).all(axis=0)
        return np.where(crosses_zero & (least <= middle) & (middle < most), middle, 0)

    def _proves(self, scales: AffineScales) -> bool:
        """Trusts neither the thresholds nor the searches, which give their best if none fits."""
        weighted = scales.keeps_weights << self.bits

        def raised(products: Array) -> Array:
            sums = products * weighted + scales.starts
            return np.asarray((sums * scales.multipliers >> 32) + scales.addends)

        return bool(
            scales.multipliers.min() >= 0
            and _fit_words(self.ends * weighted + scales.starts, scales.multipliers, scales.addends)
            and _fit_words(raised(self.ends))
            and self._steps_at_thresholds(raised(self.sides) >> (scales.shift + self.bits))
            and self._steps_at_thresholds(self.to.apply(self.sides + self.channels.biases))
        )

    def _steps_at_thresholds(self, outputs: Array) -> bool:
        """Whether outputs for `sides` reach each level at its threshold, and not before."""
        at, before = outputs >= self.levels
        return np.array_equal(at, self.is_reached) and np.array_equal(~before, self.is_missed)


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
