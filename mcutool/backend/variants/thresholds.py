"""Finds a requantisation with one multiply and one shift that equals the reference's.

The reference's output never falls as a sum rises, so it is fixed by its thresholds: the least sum
that gives each output. A formula that never falls either, and agrees on both sides of each
threshold, agrees for every sum. The reference rounds negative halves the other way, which no such
formula does, so nearly all the layers that fit end in a ReLU.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from mcutool.backend.variants.packing import Channels
from mcutool.ir.graph import Array
from mcutool.ops.conv import Conv
from mcutool.ops.fixedpoint import INT32_MAX, INT32_MIN
from mcutool.ops.quantization import Requantization

_WORD_VALUES = 2**32
_UNBOUNDED = 2**63 - 1
_LARGEST_SHIFT = 22
"""Leaves room in a word for an output and its sign."""


@dataclass(frozen=True)
class AffineScales:
    """For each channel, a sum is `(products << bits) + start`, and its output before the clamp is
    `((sum * multiplier >> 32) + addend) >> (shift + bits)`. All of that fits in int32.
    """

    starts: Array
    multipliers: Array
    addends: Array
    shift: int


# The planner tries a layer in many row forms, which share its requantisation.
_FITS: WeakKeyDictionary[Requantization, dict[object, AffineScales | None]] = WeakKeyDictionary()


def fit_scales(kernel: Conv, bits: Array) -> AffineScales | None:
    """Scales that are proved for every input, if any are found. `bits` has each channel's."""
    known = _FITS.setdefault(kernel.requantization, {})
    if (key := (kernel.weights, kernel.bias, kernel.input_zero_point, bits.tobytes())) not in known:
        known[key] = _fit(Channels.of(kernel), kernel.requantization, bits)
    return known[key]


def _fit(channels: Channels, to: Requantization, bits: Array) -> AffineScales | None:
    weights = channels.weights.reshape(len(bits), -1)
    above, below = np.maximum(weights, 0).sum(axis=1), np.minimum(weights, 0).sum(axis=1)
    ends = np.stack([127 * below - 128 * above, 127 * above - 128 * below])
    if channels.right_shifts.min() < 1 or not _fit_words(ends + channels.biases, ends << bits):
        return None
    levels = np.arange(to.range.low + 1, to.range.high + 1)[:, np.newaxis]
    thresholds = _thresholds(channels, levels - to.zero_point) - channels.biases
    varies = ((ends[0] < thresholds) & (thresholds <= ends[1])).any(axis=0)
    # The largest shift is the most precise, but layers with the same one can share their code.
    largest = min(
        int(channels.right_shifts[varies].min(initial=_LARGEST_SHIFT)) - 1,
        _LARGEST_SHIFT - int(bits.max()),
    )
    usual = min(0 if bits.min() else 4, largest)
    for shift in dict.fromkeys((usual, largest)):
        if shift + bits.min() < 1:
            continue
        floors = varies * (channels.multipliers >> np.maximum(channels.right_shifts - shift, 0))
        search = _Search(levels, thresholds, ends, bits, shift)
        scales = search.scales(floors, to)
        if scales and search.proves(scales, to, channels.biases):
            return scales
    return None


def _thresholds(channels: Channels, steps: Array) -> Array:
    """The least sum that the reference takes to `steps` or more above the zero point."""
    shifts, multipliers = channels.right_shifts, channels.multipliers // 2
    unshifted = (steps << shifts) - (1 << shifts - 1) + (steps <= 0)
    products = (np.clip(unshifted, INT32_MIN, INT32_MAX + 1) << 31) - 2**30
    return np.asarray(-(-products // np.maximum(multipliers, 1)))


@dataclass(frozen=True)
class _Search:
    """Arrays have the channel last. Thresholds and ends are sums of products, with no bias."""

    levels: Array
    thresholds: Array
    ends: Array
    """The least and the greatest that any input can give."""
    bits: Array
    shift: int

    def scales(self, floors: Array, to: Requantization) -> AffineScales | None:
        """Each multiplier is its floor, or one more."""
        least, most = self._offsets(floors)
        multipliers = np.minimum(floors + (least > most), INT32_MAX)
        least, most = self._offsets(multipliers)
        unit = 1 << 32 + self.shift + self.bits
        least = np.where(least == -_UNBOUNDED, to.range.low * unit, least)
        if np.any(least > most):
            return None
        # A start and an addend make up the offset between them: start * multiplier + addend * 2**32.
        rows = zip(multipliers.tolist(), least.tolist(), most.tolist(), strict=True)
        found = [_first_multiple_in(each, _WORD_VALUES, low, high) for each, low, high in rows]
        if None in found:
            return None
        starts = np.array(found, np.int64)
        return AffineScales(starts, multipliers, -(starts * multipliers - least >> 32), self.shift)

    def _offsets(self, multipliers: Array) -> tuple[Array, Array]:
        """The range of what may be added to the 64-bit product."""
        wanted = self.levels << 32 + self.shift + self.bits
        at, before = ((each << self.bits) * multipliers for each in self._sides())
        least = np.where(self.thresholds <= self.ends[1], wanted - at, -_UNBOUNDED)
        most = np.where(self.thresholds > self.ends[0], wanted - before - 1, _UNBOUNDED)
        return least.max(axis=0, initial=-_UNBOUNDED), most.min(axis=0, initial=_UNBOUNDED)

    def _sides(self) -> tuple[Array, Array]:
        low, high = self.ends
        return np.clip(self.thresholds, low, high), np.clip(self.thresholds - 1, low, high)

    def proves(self, scales: AffineScales, to: Requantization, biases: Array) -> bool:
        """Trusts nothing that the search found, not even the thresholds."""
        products = np.sort(np.vstack([*self._sides(), self.ends]), axis=0)
        sums = (products << self.bits) + scales.starts
        raised = (sums * scales.multipliers >> 32) + scales.addends
        outputs = to.range.apply(raised >> self.shift + self.bits)
        return bool(
            _fit_words(sums, raised, scales.addends)
            and np.array_equal(outputs, to.apply(products + biases))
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
