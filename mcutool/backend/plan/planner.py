"""States a program's needs as a placement problem, and turns the answer into a plan."""

from collections.abc import Iterator
from typing import NamedTuple

from mcutool.backend.plan.lifetimes import Lifetimes, find_lifetimes, replaced_in_place, task_times
from mcutool.backend.plan.placement import Allocation, extent, loads_of, peak_of, place, round_up
from mcutool.backend.plan.plan import STATE_ALIGNMENT, Plan
from mcutool.ir.program import Buffer, Program, Step, Storage
from mcutool.ir.program.buffers import WORD


def place_buffers(program: Program) -> Plan:
    lifetimes = find_lifetimes(program)
    chains = list(_chains(lifetimes, dict(_reuses(program, lifetimes))))
    problem = [tuple(chain.values()) for chain in chains]
    placed = place(problem)
    offsets = {
        buffer: offset
        for chain, found in zip(chains, placed, strict=True)
        for buffer, offset in zip(chain, found, strict=True)
    }
    state, state_bytes = place_state(program)
    peak_time, lower_bound = peak_of(problem)
    return Plan(
        program,
        offsets | state,
        # C has no arrays of size zero.
        arena_bytes=round_up(max(extent(problem, placed), 1), WORD),
        state_bytes=state_bytes,
        lifetimes={buffer: range(block.start, block.end) for buffer, block in lifetimes.items()},
        lower_bound=lower_bound,
        peak_time=peak_time,
    )


def bytes_in_use(program: Program) -> dict[int, int]:
    """At every time, as the plan's lower bound counts them."""
    lifetimes = find_lifetimes(program)
    chains = _chains(lifetimes, dict(_reuses(program, lifetimes)))
    changes = dict(loads_of([tuple(chain.values()) for chain in chains]))
    loads: dict[int, int] = {}
    for time in range(-1, len(program.steps) + 1):
        loads[time] = changes.get(time, loads.get(time - 1, 0))
    return loads


def place_state(program: Program) -> tuple[dict[Buffer, int], int]:
    """State is always alive, so its buffers lie one after another."""
    offsets, end = {}, 0
    for buffer in dict.fromkeys(b for step in program.steps for b in step.buffers(Storage.STATE)):
        offsets[buffer] = round_up(end, buffer.alignment)
        end = offsets[buffer] + buffer.nbytes
    margins = (step.routine.over_read for step in program.steps if step.buffers(Storage.STATE))
    return offsets, round_up(end + max(margins, default=0), STATE_ALIGNMENT)


class _Reuse(NamedTuple):
    """The output that may take over an input's bytes. `lead` is as in `Allocation`."""

    output: Buffer
    lead: int | None


def _reuses(program: Program, lifetimes: Lifetimes) -> Iterator[tuple[Buffer, _Reuse]]:
    """The overlaps that tasks ask for, and working in place, which costs nothing."""
    for task, times in zip(program.tasks, task_times(program), strict=True):
        if overlap := task.overlap:
            is_in_place = isinstance(task, Step) and not overlap.lead
            yield overlap.input, _Reuse(overlap.output, None if is_in_place else overlap.lead)
        elif isinstance(task, Step) and (pair := replaced_in_place(task, times.start, lifetimes)):
            yield pair[0], _Reuse(pair[1], None)


def _chains(
    lifetimes: Lifetimes, reuses: dict[Buffer, _Reuse]
) -> Iterator[dict[Buffer, Allocation]]:
    """Buffers that may hand their bytes on from one to the next."""
    outputs = {reuse.output for reuse in reuses.values()}
    for first in (buffer for buffer in lifetimes if buffer not in outputs):
        members = [first]
        while members[-1] in reuses:
            members.append(reuses[members[-1]].output)
        alignment = max(lifetimes[buffer].alignment for buffer in members)
        leads = [*(reuses[buffer].lead for buffer in members[:-1]), None]
        yield {
            buffer: lifetimes[buffer]._replace(alignment=alignment, lead=lead)
            for buffer, lead in zip(members, leads, strict=True)
        }
