"""Which entries of the step table do each layer's work, and with what kernels."""

from collections.abc import Iterable, Sequence

from mcutool.backend.variants.reasons import why_plain
from mcutool.codegen import csyntax
from mcutool.codegen.table import Entry
from mcutool.ir.graph import Origin
from mcutool.ir.program import Boundary, Program, Task, Variant
from mcutool.ops.control import CountRound, Jump, JumpUnless
from mcutool.ops.slide import Slide
from mcutool.ops.user_function import CallUser
from mcutool.targets.cpu import Cpu

_BOOKKEEPING = Slide, Jump, JumpUnless, CountRound, CallUser
"""Kernels that are not a layer's own work, or that run the user's code."""


def steps_by_layer(
    program: Program, entries: Sequence[Entry]
) -> dict[tuple[Origin, ...], list[int]]:
    """The numbers of the entries that do each layer's work, in the program's order."""
    working = {origin for step in program.steps for origin in step.origins}
    groups: dict[tuple[Origin, ...], list[int]] = {}
    for item in program.body:
        if isinstance(item, Task):
            groups |= {step.origins: [] for step in item.steps}
        elif isinstance(item, Boundary):
            groups |= {(origin,): [] for origin in item.layer.origins if origin not in working}
    for number, entry in enumerate(entries):
        groups[entry.origins].append(number)
    return groups


def kernel_names(entries: Iterable[Entry]) -> tuple[str, ...]:
    names = (csyntax.identifier(type(entry.routine)) for entry in entries if not entry.is_control)
    return tuple(dict.fromkeys(names))


def explain_plain(entries: Iterable[Entry], cpu: Cpu) -> str | None:
    """Why the largest part of a layer's work is a plain kernel's, or None if it is a variant's."""
    steps = [entry.step for entry in entries if not entry.is_control]
    working = [step for step in steps if not isinstance(step.kernel, _BOOKKEEPING)]
    main = max(working, key=lambda step: step.kernel.plain_cycles(), default=None)
    if main is None or isinstance(main.routine, Variant):
        return None
    return why_plain(main.kernel, cpu)
