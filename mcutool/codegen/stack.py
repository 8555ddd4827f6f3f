"""A bound on an inference's stack in the user's own build, which is known without compiling.

It is the deepest that each kernel, with its assembly, was found to go under GCC and clang on Arm
and RISC-V, by the call graph of the linked code. A margin allows for other releases of them.
"""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from mcutool.backend.plan.placement import round_up
from mcutool.codegen import csyntax
from mcutool.codegen.steps import StepTable
from mcutool.ir.program import Struct
from mcutool.ir.program.buffers import WORD

SURVEY = Path(__file__).with_name("stack_survey.toml")
_UNSURVEYED = (512, 2048)
"""For a kernel that the survey does not reach, such as those of training."""
_INTERPRETER = (96, 256)
_LOADING = (32, 64)
"""Beside its copy of a step's parameters."""
_MARGIN, _ALIGNMENT = 1.25, 16


@dataclass(frozen=True)
class StackAllowance:
    optimized: int
    unoptimized: int


def stack_allowance(table: StepTable) -> StackAllowance:
    def bound(which: int) -> int:
        calls = (
            _surveyed().get(csyntax.identifier(type(entry.routine)), _UNSURVEYED)[which]
            + bool(step.loads) * (_LOADING[which] + _size_of(type(entry.routine)))
            for entry, step in zip(table.layout.entries, table.entries, strict=True)
        )
        own = _INTERPRETER[which] + WORD * table.layout.space_count
        return round_up(round(_MARGIN * (own + max(calls, default=0))), _ALIGNMENT)

    return StackAllowance(bound(0), max(bound(0), bound(1)))


@functools.cache
def _surveyed() -> dict[str, tuple[int, int]]:
    return tomllib.loads(SURVEY.read_text(encoding="utf-8"))


def _size_of(kind: type[Struct]) -> int:
    """At most, on a 32-bit core."""
    stored = [member for member in kind.members() if member.is_stored]
    nested = [m.kind for m in stored if isinstance(m.kind, type) and issubclass(m.kind, Struct)]
    words = len(stored) - len(nested) + sum(member.access is not None for member in stored)
    return WORD * words + sum(map(_size_of, nested))
