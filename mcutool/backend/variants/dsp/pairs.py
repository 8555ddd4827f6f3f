"""Orders weights for the DSP extension, which multiplies two halves of a word at once."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.packing import (
    Channels,
    bytes_to_words,
    halves_to_words,
    in_groups,
    interleave,
    nibbles_to_bytes,
    pad_to,
)
from mcutool.backend.variants.thresholds import FINE_BITS, fit_scales
from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import WORD
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Requantization

_ANOTHER_PAIR = 1 << 16


def in_step_order(runs: Array) -> Array:
    """Orders the last axis as SXTB16 unpacks it: of each whole four, the even two come first."""
    order = np.arange(runs.shape[-1])
    fours = order[: len(order) // WORD * WORD].reshape(-1, WORD)
    fours[:] = fours[:, [0, 2, 1, 3]]
    return runs[..., order]


class PairForm(enum.IntEnum):
    """How a word holds the weights of two channels, as pair.inc numbers and explains it."""

    BYTES = 0
    BLENDED = 1
    NIBBLES = 2
    DEEP_NIBBLES = 3

    @classmethod
    def usual(cls, nibbles: bool) -> "PairForm":
        return cls.NIBBLES if nibbles else cls.BLENDED

    @property
    def bits(self) -> tuple[int, int]:
        """How far the products of A and of B are shifted up."""
        return ((0, 0), (8, 0), (12, 12), (4, 4))[self]


@dataclass(frozen=True)
class Pairs:
    """Channels two by two, in the form that pair.inc describes, and in groups made together."""

    form: PairForm
    words: Array
    sums: tuple[Array, ...]
    """The columns of biases and words."""
    shifts: Array
    multipliers: Array

    @classmethod
    def of(cls, channels: Channels, steps: Array, group: int) -> Self:
        """`steps` has each channel's weights in the order used, and `group` counts channels."""
        weights = in_groups(steps.reshape(len(steps), -1, 2), group)
        biases = in_groups(channels.biases, group)
        a, b = weights[:, 0::2], weights[:, 1::2]
        bias_a, bias_b = biases[:, 0::2], biases[:, 1::2]
        sums: tuple[Array, ...]
        if channels.nibbles:
            is_shallow = not channels.is_general and _sums_fit(4096 * weights)
            form = PairForm.NIBBLES if is_shallow else PairForm.DEEP_NIBBLES
            words = _nibble_words(a, b)
            sums = words, bias_b, bias_a
        elif not channels.is_general and (256 * a + b).min() >= -(2**15) and _sums_fit(256 * a):
            form, words = PairForm.BLENDED, _byte_words(a, b)
            sums = bias_b, words, bias_a
        else:
            form, words = PairForm.BYTES, _byte_words(a, b & 0xFF)
            sums = bias_b, words, bias_a - bias_b
        return cls(
            form=form,
            words=words,
            sums=sums,
            shifts=bytes_to_words(in_groups(channels.right_shifts, group)),
            multipliers=in_groups(channels.multipliers, group),
        )

    def pack(self) -> NDArray[np.uint32]:
        return interleave(*self.sums, self.shifts, self.multipliers)


@dataclass(frozen=True)
class PackedPairs:
    """Constants for a loop that makes one pair at a time, as conv.inc lists them."""

    words: NDArray[np.uint32]
    form: PairForm
    shifts: tuple[int, int]
    """Those of A and of B for `mcu_affine_requantize`, or zeros."""
    output_format: tuple[int, ...]

    @property
    def arguments(self) -> tuple[int, ...]:
        """As `mcu_conv_multiply` takes them."""
        return int(self.form), *self.shifts, *self.output_format

    @property
    def is_affine(self) -> bool:
        return self.shifts[0] > 0

    @classmethod
    def of(cls, kernel: Conv, channels: Channels, steps: Array) -> Self:
        """`steps` has a row of weights for each channel, in the order used."""

        def evened(values: Array) -> Array:
            """No pair may span two groups."""
            groups = values.reshape(kernel.groups, -1, *values.shape[1:])
            return pad_to(groups, 2, 1).reshape(-1, *values.shape[1:])

        even = replace(
            channels,
            biases=evened(channels.biases),
            multipliers=evened(channels.multipliers),
            right_shifts=evened(channels.right_shifts),
        )
        pairs = Pairs.of(even, evened(steps), group=2)
        form, (bits_a, bits_b) = pairs.form, pairs.form.bits
        bits = np.tile(np.resize(form.bits, len(steps) // kernel.groups), kernel.groups)
        if bits_a >= FINE_BITS and (scales := fit_scales(kernel, bits)):
            words = Pairs.of(even, evened(steps * scales.keeps_weights[:, None]), 2).words
            starts = evened(scales.starts).reshape(-1, 2)
            if form is PairForm.BLENDED:
                starts[:, 0] += starts[:, 1]
            multipliers, addends = evened(scales.multipliers), evened(scales.addends)
            packed = interleave(starts, words, multipliers.reshape(-1, 2), addends[1::2])
            # Where a group has one channel, nothing has kept the shift of B in range.
            shifts = scales.shift + bits_a, max(scales.shift + bits_b, 1)
            return cls(packed, form, shifts, channels.output_format)
        marked = pairs.shifts.reshape(kernel.groups, -1).copy()
        marked[:, :-1] |= _ANOTHER_PAIR
        words = replace(pairs, shifts=marked.reshape(-1, 1)).pack()
        return cls(words, form, (0, 0), channels.output_format)


# The planner tries a layer in many row forms. They share its requantisation, and mostly a packing.
_PACKINGS: WeakKeyDictionary[Requantization, dict[object, PackedPairs]] = WeakKeyDictionary()


def packed_once(kernel: Conv, order: object, pack: Callable[[], PackedPairs]) -> PackedPairs:
    """Remembers what `pack` gives for a layer. `order` tells its orders of weights apart."""
    known = _PACKINGS.setdefault(kernel.requantization, {})
    if (key := (kernel.weights, kernel.bias, kernel.input_zero_point, order)) not in known:
        known[key] = pack()
    return known[key]


def _sums_fit(weights: Array) -> bool:
    """Whether each channel's products add up within int32 for any input."""
    return bool(128 * np.abs(weights).sum(axis=(2, 3)).max() < 2**31)


def _byte_words(a: Array, b: Array) -> Array:
    return halves_to_words(256 * a + b).swapaxes(1, 2)


def _nibble_words(a: Array, b: Array) -> Array:
    a, b = pad_to(a, 2, 2), pad_to(b, 2, 2)
    halves = np.stack([b[:, :, 1::2], b[:, :, 0::2], a[:, :, 1::2], a[:, :, 0::2]], axis=-1)
    return bytes_to_words(nibbles_to_bytes(halves.reshape(*halves.shape[:3], -1))).swapaxes(1, 2)
