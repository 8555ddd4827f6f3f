"""Packs the matrices of recurrent kernels for matrix.inc."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcutool.backend.variants.dsp.pairs import in_step_order
from mcutool.backend.variants.packing import halves_to_words, in_groups, pad_to
from mcutool.ir.graph import Array, DType
from mcutool.ir.program.kernel import Assembly
from mcutool.ops.recurrent.matrix import Matrix

ROWS_AT_ONCE = 4


def is_constant(matrix: Matrix) -> bool:
    return matrix.weights.is_constant and (matrix.bias is None or matrix.bias.is_constant)


def weights_of(matrix: Matrix) -> Array:
    return matrix.weights.values().astype(np.int64)


def biases_of(matrix: Matrix, count: int) -> Array:
    if matrix.bias is None:
        return np.zeros(count, np.int64)
    return matrix.bias.values().ravel().astype(np.int64)


def tile_steps(length: int) -> int:
    """The words that a vector takes in a tile."""
    return -(-length // 4) * 2


def widening(length: int, dtype: DType, lanes: int = 1, zero_point: int = 0) -> Assembly:
    arguments = length, dtype.nbytes(), lanes, zero_point
    return Assembly("kernels/dsp/matrix.inc", "mcu_vector_widen", "mcu_vector_widen_t", arguments)


@dataclass(frozen=True)
class Rows:
    """Rows of int8 weights in groups of four. Arrays have the group first."""

    blended: bool
    words: Array

    @classmethod
    def of(cls, weights: Array, vector_type: DType, largest_input: int) -> Self:
        padded = pad_to(weights, 4, -1)
        ordered = in_step_order(padded) if vector_type is DType.INT8 else padded
        groups = in_groups(ordered.reshape(len(weights), -1, 2), ROWS_AT_ONCE)
        a, b = groups[:, 0::2], groups[:, 1::2]
        largest_sum = largest_input * np.abs(a).sum(axis=(2, 3)).max()
        blended = bool((256 * a + b).min() >= -(2**15) and 256 * largest_sum < 2**31)
        words = halves_to_words(256 * a + (b if blended else b & 0xFF))
        return cls(blended, words.swapaxes(1, 2))

    def biased(self, biases: Array) -> tuple[Array, Array, Array]:
        """The columns of the packed constants."""
        groups = in_groups(biases, ROWS_AT_ONCE)
        a, b = groups[:, 0::2], groups[:, 1::2]
        return b, self.words, a if self.blended else a - b
