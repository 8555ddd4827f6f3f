"""Sums and products of int8 operands whose broadcast takes at most two loops."""

from typing import Self, TypeVar

import numpy as np

from mcutool.backend.variants.mve.packing import LANES
from mcutool.ir.graph import DType
from mcutool.ir.program import Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.binary.base import replaceable
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Mul, QuantizedBinary, Term
from mcutool.ops.fixedpoint import high_multiply
from mcutool.ops.quantization import Scale
from mcutool.targets.cpu import Feature

QuantizedT = TypeVar("QuantizedT", bound=QuantizedBinary)


class BinaryMve(Variant[QuantizedT]):
    needs = Feature.MVE

    left: Input
    right: Input
    output: Output
    loop: Fixed[Assembly]

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.output, self.left, self.right)

    @classmethod
    def calling(cls, kernel: QuantizedT, macro: str, arguments: tuple[int, ...]) -> Self:
        return cls(
            left=kernel.left,
            right=kernel.right,
            output=kernel.output,
            loop=Assembly("kernels/mve/binary.inc", macro, "mcu_mve_binary_loop_t", arguments),
        )


class AddMve(BinaryMve[Add]):
    source = "kernels/mve/binary.h"
    replaces = Add

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        is_linear = kernel.operation in (Arithmetic.ADD, Arithmetic.SUB)
        return _cycles(kernel, per_vector=26) if is_linear else None

    @classmethod
    def of(cls, kernel: Add) -> Self:
        left, right = kernel.left_term, kernel.right_term
        arguments = (
            int(kernel.operation is Arithmetic.SUB),
            *_term(left),
            *_term(right),
            *_ending(kernel, left.zero_point, right.zero_point),
        )
        return cls.calling(kernel, "mcu_mve_sum", arguments)


class MulMve(BinaryMve[Mul]):
    source = "kernels/mve/binary.h"
    replaces = Mul

    @classmethod
    def cycles(cls, kernel: Mul) -> int | None:
        return _cycles(kernel, per_vector=18)

    @classmethod
    def of(cls, kernel: Mul) -> Self:
        ending = _ending(kernel, kernel.left_zero_point, kernel.right_zero_point)
        return cls.calling(kernel, "mcu_mve_product", ending)


def _cycles(kernel: QuantizedBinary, per_vector: int) -> int | None:
    walk, views = kernel.walk, (kernel.left, kernel.right, kernel.output)
    is_int8 = all(view.dtype is DType.INT8 for view in views)
    if not is_int8 or walk.rank > 2 or kernel.output.size == 0:
        return None
    return 40 + walk.runs * (7 + per_vector * -(-walk.length // LANES))


def _shifts(scale: Scale) -> tuple[int, int]:
    """To the left before the multiplication, and to the right after it."""
    return max(scale.shift, 0), max(-scale.shift, 0)


def _term(term: Term) -> tuple[int, ...]:
    """A multiplier, two shifts, and whether any of the 256 inputs meets a negative tie."""
    multiplier, (left, right) = term.scale.multiplier, _shifts(term.scale)
    left += term.headroom_bits
    if multiplier == 2**30 and right < left:
        return 0, left - right - 1, 0, 0
    if multiplier == 0:
        return 1, 0, 0, 0  # So small a product rounds to zero too.
    products = high_multiply(np.arange(-128 - term.zero_point, 0) << left, multiplier)
    return multiplier, left, right, int(np.any(2 * (products % 2**right) == 2**right))


def _ending(kernel: QuantizedBinary, *zero_points: int) -> tuple[int, ...]:
    """The arguments that both macros end with."""
    walk, scale, limits = kernel.walk, kernel.output_scale, kernel.range
    pitches_and_strides = walk.table[1:, [0, -1]].ravel().tolist()
    return (
        *(walk.runs, walk.length, *pitches_and_strides),
        *(*zero_points, scale.multiplier, *_shifts(scale)),
        *(kernel.output_zero_point, limits.low, limits.high),
    )
