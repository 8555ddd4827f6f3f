"""Int8 ADD and SUB of operands that do not broadcast."""

from dataclasses import asdict
from typing import Self

from mcutool.backend.variants.affine import AffineSum, fit_affine
from mcutool.backend.variants.portable.add import AddPortable, is_flat
from mcutool.ir.program import Struct, Variant, View
from mcutool.ir.program.kernel import Assembly
from mcutool.ir.program.struct import Fixed
from mcutool.ops.binary.quantized import Add
from mcutool.ops.quantization import Range
from mcutool.targets.cpu import Feature


class AddFormula(Struct):
    """An `AffineSum` and its clamp. add.inc knows this layout."""

    left_slope: int
    right_slope: int
    intercept: int
    fraction_bits: int
    range: Range


class AddRv32(Variant[Add]):
    """The device takes the portable loop for scales that no formula fits."""

    source = "kernels/rv32/add.h"
    replaces = Add
    needs = Feature.RV32

    portable: AddPortable
    formula: AddFormula
    has_formula: bool
    run: Fixed[Assembly]

    def in_place(self) -> tuple[View, ...]:
        return self.portable.in_place()

    @classmethod
    def cycles(cls, kernel: Add) -> int | None:
        return 60 + 14 * kernel.output.size if is_flat(kernel) else None

    @classmethod
    def of(cls, kernel: Add) -> Self:
        formula = fit_affine(kernel)
        return cls(
            portable=AddPortable.of(kernel),
            formula=AddFormula(**asdict(formula or AffineSum(0, 0, 0, 0)), range=kernel.range),
            has_formula=formula is not None,
            run=Assembly("kernels/rv32/add.inc", "mcu_rv32_add", "mcu_rv32_add_t"),
        )
