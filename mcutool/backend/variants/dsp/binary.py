"""Quantised sums and products whose broadcast takes at most two loops."""

from dataclasses import astuple
from typing import Self, TypeVar

from mcutool.backend.variants.affine import fit_affine
from mcutool.backend.variants.dsp.elements import NARROW_TYPES, element_format
from mcutool.backend.variants.packing import LEAST_MULTIPLIER
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.binary.base import replaceable
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Mul, Prelu, QuantizedBinary, Term
from mcutool.ops.quantization import Scale
from mcutool.targets.cpu import Feature

_QuantizedT = TypeVar("_QuantizedT", bound=QuantizedBinary)

_OPERATIONS = (Arithmetic.ADD, Arithmetic.SUB, Arithmetic.SQUARED_DIFFERENCE, Arithmetic.MUL)
"""The operations, in the order in which `mcu_stepwise` numbers them."""
_SET_UP_CYCLES = 60


class BinaryOperands(Struct):
    left: Input
    right: Input
    output: Output


class BinaryDsp(Variant[_QuantizedT]):
    needs = Feature.DSP

    arrays: BinaryOperands
    loop: Fixed[Assembly]

    @classmethod
    def running(cls, kernel: _QuantizedT, macro: str, *constants: int) -> Self:
        arguments = *constants, *_layout(kernel)
        return cls(
            arrays=BinaryOperands(left=kernel.left, right=kernel.right, output=kernel.output),
            loop=Assembly("kernels/dsp/binary.inc", macro, "mcu_binary_loop_t", arguments),
        )

    def in_place(self) -> tuple[View, ...]:
        return replaceable(self.arrays.output, self.arrays.left, self.arrays.right)


class AddDsp(BinaryDsp[Add]):
    source = "kernels/dsp/binary.h"
    replaces = Add

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        terms = kernel.left_term, kernel.right_term
        return (
            _cycles(kernel, 18)
            if all(t.scale.multiplier >= LEAST_MULTIPLIER for t in terms)
            else None
        )

    @classmethod
    def of(cls, kernel: Add) -> Self:
        operation = _OPERATIONS.index(kernel.operation)
        terms = *_term(kernel.left_term), *_term(kernel.right_term)
        return cls.running(kernel, "mcu_stepwise", operation, *terms, *_output(kernel))


class MulDsp(BinaryDsp[Mul]):
    source = "kernels/dsp/binary.h"
    replaces = Mul

    @classmethod
    def cycles(cls, kernel: Mul) -> int | None:
        return _cycles(kernel, 14)

    @classmethod
    def of(cls, kernel: Mul) -> Self:
        operation = _OPERATIONS.index(Arithmetic.MUL)
        terms = *_unscaled(kernel.left_zero_point), *_unscaled(kernel.right_zero_point)
        return cls.running(kernel, "mcu_stepwise", operation, *terms, *_output(kernel))


class ByteAddDsp(BinaryDsp[Add]):
    source = "kernels/dsp/binary.h"
    replaces = Add

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        cycles = _cycles(kernel, 7)
        return cycles if cycles and fit_affine(kernel) else None

    @classmethod
    def of(cls, kernel: Add) -> Self:
        affine = fit_affine(kernel)
        assert affine is not None
        return cls.running(kernel, "mcu_byte_add", *astuple(affine))


class ByteMulDsp(BinaryDsp[Mul]):
    source = "kernels/dsp/binary.h"
    replaces = Mul

    @classmethod
    def cycles(cls, kernel: Mul) -> int | None:
        return _cycles(kernel, 10) if kernel.output.dtype.nbytes() == 1 else None

    @classmethod
    def of(cls, kernel: Mul) -> Self:
        zero_points = kernel.left_zero_point, kernel.right_zero_point
        return cls.running(kernel, "mcu_byte_mul", *zero_points, *_output(kernel))


class PreluDsp(BinaryDsp[Prelu]):
    source = "kernels/dsp/binary.h"
    replaces = Prelu

    @classmethod
    def cycles(cls, kernel: Prelu) -> int | None:
        return _cycles(kernel, 17) if kernel.positive_scale.multiplier >= LEAST_MULTIPLIER else None

    @classmethod
    def of(cls, kernel: Prelu) -> Self:
        zero_points = kernel.left_zero_point, kernel.right_zero_point
        scales = *_doubled(kernel.positive_scale), *_output(kernel)
        return cls.running(kernel, "mcu_prelu", *zero_points, *scales)


def _cycles(kernel: QuantizedBinary, per_element: int) -> int | None:
    dtype, walk = kernel.output.dtype, kernel.walk
    applies = (
        kernel.left.dtype is kernel.right.dtype is dtype
        and dtype in NARROW_TYPES
        and walk.rank <= 2
        and kernel.output.size > 0
        and kernel.output_scale.multiplier >= LEAST_MULTIPLIER
    )
    return _SET_UP_CYCLES + walk.runs * (6 + walk.length * per_element) if applies else None


def _layout(kernel: QuantizedBinary) -> tuple[int, ...]:
    walk = kernel.walk
    (left_pitch, right_pitch), (left, right) = walk.table[1:, [0, -1]].T.tolist()
    shape = walk.runs, walk.length, left_pitch, left, right_pitch, right
    return *shape, *element_format(kernel.output.dtype, kernel.range)


def _doubled(scale: Scale) -> tuple[int, int]:
    return 2 * scale.multiplier, scale.shift


def _output(kernel: QuantizedBinary) -> tuple[int, ...]:
    return kernel.output_zero_point, *_doubled(kernel.output_scale)


def _unscaled(zero_point: int, bits: int = 0) -> tuple[int, ...]:
    return zero_point, bits, 0, 0


def _term(term: Term) -> tuple[int, ...]:
    """The operand with the larger scale is only halved, which its headroom makes exact."""
    bits = term.headroom_bits + term.scale.shift - 1
    if term.scale.multiplier == LEAST_MULTIPLIER and 0 <= bits < term.headroom_bits:
        return _unscaled(term.zero_point, bits)
    return term.zero_point, term.headroom_bits, *_doubled(term.scale)
