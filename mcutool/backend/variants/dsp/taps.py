"""Packs depthwise filters for taps.inc."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcutool.backend.variants.dsp.pairs import in_step_order
from mcutool.backend.variants.packing import Channels, bytes_to_words, nibbles_to_bytes
from mcutool.ir.graph import Array
from mcutool.ir.program.buffers import WORD


@dataclass(frozen=True)
class Taps:
    """Each channel's weights and shift."""

    words: Array
    shift_bytes: int = 0
    """The argument of the macro `mcu_taps_format`."""

    @classmethod
    def smaller(cls, channels: Channels, fours: Array, as_bytes: Array) -> Self:
        """`as_bytes`, unless `fours`, the same weights in whole fours, take less as nibbles."""
        if channels.nibbles:
            nibbles = nibbles_to_bytes(in_step_order(fours.reshape(len(fours), -1)) + 8)
            words = bytes_to_words(np.column_stack([nibbles, channels.right_shifts]))
            if words.size < as_bytes.size:
                return cls(words, WORD - nibbles.shape[1] % WORD)
        return cls(as_bytes)
