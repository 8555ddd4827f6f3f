"""Orders weights for the DSP extension, which multiplies two halves of a word at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcutool.backend.variants.packing import Channels, bytes_to_words, in_groups, interleave
from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import WORD


def in_step_order(runs: Array) -> Array:
    """Orders the last axis as SXTB16 unpacks it: of each whole four, the even two come first."""
    order = np.arange(runs.shape[-1])
    fours = order[: len(order) // WORD * WORD].reshape(-1, WORD)
    fours[:] = fours[:, [0, 2, 1, 3]]
    return runs[..., order]


@dataclass(frozen=True)
class Pairs:
    """Channels two by two, in the form that pair.inc describes, and in groups made together."""

    blended: bool
    biases: Array
    weights: Array
    corrections: Array
    shifts: Array
    multipliers: Array

    @classmethod
    def of(cls, channels: Channels, steps: Array, group: int) -> Self:
        """`steps` has each channel's weights in the order used, and `group` counts channels."""
        weights = in_groups(steps.reshape(len(steps), -1, 2), group)
        biases = in_groups(channels.biases, group)
        a, b = weights[:, 0::2], weights[:, 1::2]
        blended = _can_blend(a, b)
        halves = (256 * a + (b if blended else b & 0xFF)) & 0xFFFF
        return cls(
            blended=blended,
            biases=biases[:, 1::2],
            weights=(halves[..., 0] | halves[..., 1] << 16).swapaxes(1, 2),
            corrections=biases[:, 0::2] - (0 if blended else biases[:, 1::2]),
            shifts=bytes_to_words(in_groups(channels.right_shifts, group)),
            multipliers=in_groups(channels.multipliers, group),
        )

    def pack(self) -> NDArray[np.uint32]:
        return interleave(
            self.biases, self.weights, self.corrections, self.shifts, self.multipliers
        )


def _can_blend(a: Array, b: Array) -> bool:
    """Whether 256 * a + b fits in int16, and 256 times a's products in int32 for any input."""
    largest_sum = 128 * np.abs(a).sum(axis=(2, 3)).max()
    return bool((256 * a + b).min() >= -(2**15) and 256 * largest_sum < 2**31)
