"""Sums and products of int8 operands, which may broadcast."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from mcutool.cpu import Feature
from mcutool.graph import DType
from mcutool.ops.binary.base import replaceable
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Mul, Quantized, Term
from mcutool.ops.fixedpoint import high_multiply
from mcutool.ops.quantization import Scale
from mcutool.ops.walk import Walk
from mcutool.program import Variant, View
from mcutool.program.kernel import Assembly
from mcutool.program.struct import Fixed, Input, Output
from mcutool.variants.mve.packing import LANES

QuantizedT = TypeVar("QuantizedT", bound=Quantized)


@dataclass(frozen=True, eq=False, kw_only=True)
class BinaryMve(Variant[QuantizedT]):
    needs = Feature.MVE

    left: Input
    right: Input
    output: Output
    walk: Walk
    make_run: Fixed[Assembly]

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.output, self.left, self.right)

    @classmethod
    def calling(cls, kernel: QuantizedT, macro: str, arguments: tuple[int, ...]) -> Self:
        return cls(
            left=kernel.left,
            right=kernel.right,
            output=kernel.output,
            walk=kernel.walk,
            make_run=Assembly("kernels/mve/binary.inc", macro, "mcu_mve_binary_run_t", arguments),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class AddMve(BinaryMve[Add]):
    source = "kernels/mve/binary.h"
    replaces = Add

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        is_linear = kernel.operation in (Arithmetic.ADD, Arithmetic.SUB)
        return _cycles(kernel, per_vector=28) if is_linear else None

    @classmethod
    def of(cls, kernel: Add) -> Self:
        left, right = kernel.left_term, kernel.right_term
        arguments = (
            int(kernel.operation is Arithmetic.SUB),
            *_moves(kernel.walk),
            *_term(left),
            *_term(right),
            *_ending(kernel, left.zero_point, right.zero_point),
        )
        return cls.calling(kernel, "mcu_mve_add_run", arguments)


@dataclass(frozen=True, eq=False, kw_only=True)
class MulMve(BinaryMve[Mul]):
    source = "kernels/mve/binary.h"
    replaces = Mul

    @classmethod
    def cycles(cls, kernel: Mul) -> int | None:
        return _cycles(kernel, per_vector=20)

    @classmethod
    def of(cls, kernel: Mul) -> Self:
        ending = _ending(kernel, kernel.left_zero_point, kernel.right_zero_point)
        return cls.calling(kernel, "mcu_mve_mul_run", (*_moves(kernel.walk), *ending))


def _cycles(kernel: Quantized, per_vector: int) -> int | None:
    walk, views = kernel.walk, (kernel.left, kernel.right, kernel.output)
    is_int8 = all(view.dtype is DType.INT8 for view in views)
    if not is_int8 or walk.length == 0 or not set(_moves(walk)) <= {0, 1}:
        return None
    return walk.runs * (30 + 30 * walk.rank + per_vector * -(-walk.length // LANES))


def _moves(walk: Walk) -> tuple[int, ...]:
    """Each operand's stride within a run."""
    return tuple(walk.table[1:, -1].tolist())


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


def _ending(kernel: Quantized, *zero_points: int) -> tuple[int, ...]:
    """The arguments that both macros end with."""
    scale, limits = kernel.output_scale, kernel.range
    output_format = kernel.output_zero_point, limits.low, limits.high
    return *_shifts(scale), *zero_points, scale.multiplier, *output_format
