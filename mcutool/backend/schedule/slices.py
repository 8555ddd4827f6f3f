"""The time of one call, which is the least that a slice of an inference can take."""

from collections.abc import Iterator

from mcutool.ir.graph import Origin
from mcutool.ir.program import Program, Routine, Step, Stream, Variant
from mcutool.support.errors import UsageError
from mcutool.targets.cpu import Cpu

_VARIANT_MARGIN, _PLAIN_MARGIN = 1.15, 8
"""How far a call may exceed its estimate. That of a plain kernel is only a rough one."""
_CALL_CYCLES = 1500
"""For entering a slice, and for code that other work has pushed out of the cache."""


def with_margin(routine: Routine, cycles: float) -> float:
    margin = _VARIANT_MARGIN if isinstance(routine, Variant) else _PLAIN_MARGIN
    return margin * cycles + _CALL_CYCLES


def longest_call(program: Program, cpu: Cpu) -> tuple[int, tuple[Origin, ...]]:
    """Its estimated cycles, and the layers that it works for."""
    return max(_calls(program, cpu), key=lambda call: call[0], default=(0, ()))


def require_slices_within(program: Program, cpu: Cpu, most: int) -> None:
    cycles, layers = longest_call(program, cpu)
    if cycles > most:
        raise UsageError(
            f"{' + '.join(map(str, layers)) or 'Copying an output'} takes about {cycles:,} cycles "
            f"in one piece that cannot be cut by rows, and --max-slice is {most:,}.",
            f"Raise --max-slice to {round(cycles * _VARIANT_MARGIN)}, or make that layer smaller.",
        )


def _calls(program: Program, cpu: Cpu) -> Iterator[tuple[int, tuple[Origin, ...]]]:
    for task in program.tasks:
        for place, step in enumerate(task.steps):
            cycles = _cycles(step, cpu)
            if isinstance(task, Stream) and step.kernel.row_count:
                cycles = cycles * task.timings[place].count // step.kernel.row_count
            yield cycles + _CALL_CYCLES, step.origins


def _cycles(step: Step, cpu: Cpu) -> int:
    tuned = step.routine.cost(step.kernel, cpu) if isinstance(step.routine, Variant) else None
    return step.kernel.plain_cycles() if tuned is None else tuned
