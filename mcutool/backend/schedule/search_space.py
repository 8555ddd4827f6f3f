"""The scheduler's search: lists the ways to run each step, and finds the fastest that fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mcutool.backend.plan.lifetimes import replaced_in_place
from mcutool.backend.plan.planner import place_state
from mcutool.backend.schedule.choices import Choice, Occupancy, room_for, with_overlap
from mcutool.backend.schedule.dependences import Accesses, lead
from mcutool.backend.schedule.pipelining import with_uses_of
from mcutool.backend.schedule.routines import CostedRoutine, RoutineOptions
from mcutool.backend.schedule.slices import with_margin
from mcutool.backend.schedule.stages import StageOptions
from mcutool.backend.schedule.stream_search import StreamSearch
from mcutool.backend.schedule.streams import StreamCandidate
from mcutool.ir.program import Buffer, Overlap, Program, StageTiming, Step, Storage
from mcutool.ir.program.struct import Access
from mcutool.ops.slide import Slide
from mcutool.support import limits
from mcutool.targets.cpu import Cpu


@dataclass(frozen=True)
class Schedule:
    """A sequence of choices that covers every step once."""

    choices: tuple[Choice, ...]
    cycles: int

    @property
    def nbytes(self) -> int:
        return max((choice.nbytes for choice in self.choices), default=0)


class SearchSpace:
    """For each step, the choices that start there. At first each is one step, run whole."""

    def __init__(
        self, program: Program, cpu: Cpu, allow_costly: bool, most_cycles: float = math.inf
    ) -> None:
        """A step whose one call could exceed `most_cycles` is cut by rows, if it can be."""
        self._program, self._most_cycles = program, most_cycles
        self._occupancy = Occupancy(program)
        limits.RAM_BYTES.check(max(self._occupancy.entering) + place_state(program)[1])
        self._routines = [RoutineOptions(step.kernel, cpu, allow_costly) for step in program.steps]
        self._starting_at = [list(self._alone(time)) for time in range(len(program.steps))]
        self.least_cycles = sum(min(c.cycles for c in each) for each in self._starting_at)

    def _alone(self, time: int) -> Iterator[Choice]:
        step, routines = self._program.steps[time], self._routines[time]
        if not self._is_in_time(routines.fastest):
            stage = StageOptions(step, routines, self._most_cycles).in_slices()
            if stage is not None:
                steps, uses = range(time, time + 1), with_uses_of(stage, 0, {})
                return StreamCandidate(steps, (stage,), uses, self._occupancy).choices()
        return whole_step_choices(step, time, routines.fastest, self._occupancy)

    def _is_in_time(self, option: CostedRoutine) -> bool:
        return with_margin(option.routine, option.cycles) <= self._most_cycles

    def expand(self, spare_cycles: float) -> None:
        """Adds leaner variants and streams round the steps that need most RAM, while that helps."""
        steps, entering = self._program.steps, self._occupancy.entering
        floor = max(entering[0], entering[-1])
        fastest = [min(each, key=lambda choice: choice.cycles).nbytes for each in self._starting_at]
        for time in (time for time, nbytes in enumerate(fastest) if nbytes > floor):
            for option in filter(self._is_in_time, self._routines[time].all[1:]):
                self._starting_at[time] += whole_step_choices(
                    steps[time], time, option, self._occupancy
                )
        pairs = zip(steps, self._routines, strict=True)
        stages = [StageOptions(*pair, self._most_cycles) for pair in pairs]
        search = StreamSearch(
            self._program, self._occupancy, stages, self._starting_at, spare_cycles
        )
        for choice in search.choices():
            self._starting_at[choice.steps.start].append(choice)

    def add_staging(self) -> bool:
        """Adds each choice again with its constants in RAM. Returns whether any gains by that."""
        staged = [list(filter(None, map(Choice.staged, each))) for each in self._starting_at]
        for choices, more in zip(self._starting_at, staged, strict=True):
            choices += more
        return any(staged)

    @property
    def sizes(self) -> list[int]:
        """Every limit at which the best schedule could change, in order."""
        return sorted({0, *(choice.nbytes for each in self._starting_at for choice in each)})

    def fastest_within(self, nbytes: int, with_slides: bool = True) -> Schedule | None:
        """The fastest schedule that needs at most `nbytes`, by dynamic programming over the steps.

        The state is whether the last step overlapped its input. Along such a chain each output
        lies lower than the one before, so every further overlap is charged for a slide back up.
        """
        best: list[dict[bool, tuple[int, Choice | None, bool]]] = [
            {} for _ in self._occupancy.entering
        ]
        best[0][False] = 0, None, False
        for time, choices in enumerate(self._starting_at):
            for in_chain, (cycles, _, _) in sorted(best[time].items()):
                for choice in (each for each in choices if each.nbytes <= nbytes):
                    total, overlap = cycles + choice.cycles, choice.overlap
                    if with_slides and in_chain and overlap and overlap.lead:
                        total += Slide.cycles_for(overlap.input.nbytes)
                    chained = overlap is not None and (in_chain or overlap.lead > 0)
                    arrivals = best[choice.steps.stop]
                    if chained not in arrivals or total < arrivals[chained][0]:
                        arrivals[chained] = total, choice, in_chain
        if not best[-1]:
            return None
        schedule: list[Choice] = []
        cycles, last, was_in_chain = min(best[-1].values(), key=lambda arrival: arrival[0])
        while last is not None:
            schedule.append(last)
            _, last, was_in_chain = best[last.steps.start][was_in_chain]
        return Schedule(tuple(reversed(schedule)), cycles)


def whole_step_choices(
    step: Step, time: int, option: CostedRoutine, occupancy: Occupancy
) -> Iterator[Choice]:
    """The ways to run a step whole: apart from its input, in place, or overlapping it."""
    steps, step = range(time, time + 1), replace(step, routine=option.routine)
    data = dict.fromkeys(o.view.buffer for o in step.operands if not o.is_scratch)
    born = [buffer for buffer in data if occupancy.is_born(buffer, steps)]
    nbytes = occupancy.entering[time] + sum(map(room_for, born)) + option.scratch_bytes
    apart = Choice(steps, nbytes, option.cycles, None, lambda: [step], (option,))
    if pair := replaced_in_place(step, time, occupancy.lifetimes):
        overlap = Overlap(*pair, lead=0)
        yield apart._replace(nbytes=nbytes - overlap.saving, overlap=overlap)
    else:
        yield apart
    if step.kernel.row_count:
        read = step.buffers(Storage.ARENA, Access.READ)
        dying = [buffer for buffer in read if occupancy.dies(buffer, steps)]
        leads = (
            (source, result, lead(writers, readers))
            for source, readers in _accesses(step, dying).items()
            for result, writers in _accesses(step, born).items()
        )
        yield from with_overlap(apart, leads)


def _accesses(step: Step, buffers: list[Buffer]) -> dict[Buffer, tuple[Accesses, ...]]:
    """The accesses to each of `buffers` that the step touches only row by row."""
    timing = StageTiming(step.kernel.row_count, step.routine.rows_at_once())
    patterns = {b: [o.pattern for o in step.operands if o.view.buffer is b] for b in buffers}
    return {
        buffer: tuple(Accesses(pattern, timing) for pattern in found if pattern)
        for buffer, found in patterns.items()
        if all(found)
    }
