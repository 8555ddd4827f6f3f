"""Int8 ADD and SUB of operands that do not broadcast."""

from typing import Annotated, Self

from mcutool.ir.graph import DType
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.struct import Domain, Fixed, Input, Level, Multipliers, Output, RightShift
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Term
from mcutool.ops.quantization import Range
from mcutool.targets.cpu import Feature

_HEADROOM_BITS = 20
_LOWER_BITS = 31 - _HEADROOM_BITS


class SplitTerm(Struct):
    """A `Term` whose multiplier is cut in two where its product is rounded."""

    zero_point: Level
    upper: Annotated[int, Domain((0, (1 << _HEADROOM_BITS) - 1))]
    lower: Annotated[int, Domain((0, (1 << _LOWER_BITS) - 1))]
    right_shift: RightShift
    half_above: Multipliers[int]
    half_below: Multipliers[int]
    """What to add before the shift, above and below zero, so that halves round away from it."""

    @classmethod
    def of(cls, term: Term) -> Self:
        upper, lower = divmod(term.scale.multiplier, 1 << _LOWER_BITS)
        half = (1 << -term.scale.shift) // 2
        return cls(
            zero_point=term.zero_point,
            upper=upper,
            lower=lower,
            right_shift=-term.scale.shift,
            half_above=half,
            half_below=max(half - 1, 0),
        )


class FlatAdd(Variant[Add]):
    replaces = Add

    left: Input
    right: Input
    output: Output
    size: int

    def in_place(self) -> tuple[View, ...]:
        return self.left, self.right


def is_flat(kernel: Add) -> bool:
    """Whether it adds or subtracts int8 arrays of one size, and no scale shifts to the left."""
    views, terms = (kernel.left, kernel.right, kernel.output), (kernel.left_term, kernel.right_term)
    return (
        kernel.operation in (Arithmetic.ADD, Arithmetic.SUB)
        and all(view.dtype is DType.INT8 and view.size == kernel.output.size > 0 for view in views)
        and all(term.headroom_bits == _HEADROOM_BITS and term.scale.shift <= 0 for term in terms)
        and kernel.output_scale.shift <= 0
    )


class AddPortable(FlatAdd):
    source = "kernels/portable/add.h"
    needs = Feature.NONE
    suits_updates = True

    left_term: SplitTerm
    right_term: SplitTerm
    multiplier: Multipliers[int]
    right_shift: RightShift
    zero_point: Level
    range: Range
    subtracts: Fixed[bool]

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        return 150 + 120 * kernel.output.size if is_flat(kernel) else None

    @classmethod
    def of(cls, kernel: Add) -> Self:
        return cls(
            left=kernel.left,
            right=kernel.right,
            output=kernel.output,
            size=kernel.output.size,
            left_term=SplitTerm.of(kernel.left_term),
            right_term=SplitTerm.of(kernel.right_term),
            multiplier=kernel.output_scale.multiplier,
            right_shift=-kernel.output_scale.shift,
            zero_point=kernel.output_zero_point,
            range=kernel.range,
            subtracts=kernel.operation is Arithmetic.SUB,
        )
