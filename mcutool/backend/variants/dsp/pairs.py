"""Orders weights for the DSP extension, which multiplies two halves of a word at once."""

import enum
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.packing import (
    Channels,
    bytes_to_words,
    in_groups,
    interleave,
    nibbles_to_bytes,
    pad_to,
)
from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import WORD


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


@dataclass(frozen=True)
class Pairs:
    """Channels two by two, in the form that pair.inc describes, and in groups made together."""

    form: PairForm
    sums: tuple[Array, ...]
    """The columns of biases and weights."""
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
            form = PairForm.NIBBLES if _sums_fit(4096 * weights) else PairForm.DEEP_NIBBLES
            sums = _nibble_words(a, b), bias_b, bias_a
        elif (256 * a + b).min() >= -(2**15) and _sums_fit(256 * a):
            form, sums = PairForm.BLENDED, (bias_b, _byte_words(a, b), bias_a)
        else:
            form, sums = PairForm.BYTES, (bias_b, _byte_words(a, b & 0xFF), bias_a - bias_b)
        return cls(
            form=form,
            sums=sums,
            shifts=bytes_to_words(in_groups(channels.right_shifts, group)),
            multipliers=in_groups(channels.multipliers, group),
        )

    def pack(self) -> NDArray[np.uint32]:
        return interleave(*self.sums, self.shifts, self.multipliers)


def _sums_fit(weights: Array) -> bool:
    """Whether each channel's products add up within int32 for any input."""
    return bool(128 * np.abs(weights).sum(axis=(2, 3)).max() < 2**31)


def _byte_words(a: Array, b: Array) -> Array:
    halves = (256 * a + b) & 0xFFFF
    return np.asarray(halves[..., 0] | halves[..., 1] << 16).swapaxes(1, 2)


def _nibble_words(a: Array, b: Array) -> Array:
    a, b = pad_to(a, 2, 2), pad_to(b, 2, 2)
    halves = np.stack([b[:, :, 1::2], b[:, :, 0::2], a[:, :, 1::2], a[:, :, 0::2]], axis=-1)
    return bytes_to_words(nibbles_to_bytes(halves.reshape(*halves.shape[:3], -1))).swapaxes(1, 2)
