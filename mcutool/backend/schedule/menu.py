"""Lists the choices worth weighing, and finds the fastest run of them under a limit on RAM."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcutool.backend.plan.planner import place_state
from mcutool.backend.schedule.choices import Choice, Occupancy
from mcutool.backend.schedule.members import Gait, Member, Members
from mcutool.backend.schedule.pacing import Uses, can_follow, with_uses_of
from mcutool.backend.schedule.routines import Routines
from mcutool.backend.schedule.singles import single_choices
from mcutool.backend.schedule.streams import Draft
from mcutool.ir.program import Program
from mcutool.ops.slide import Slide
from mcutool.support import limits
from mcutool.targets.cpu import Cpu

_LONGEST_STREAM = 16
"""In steps. It keeps planning linear in the size of the model."""


@dataclass(frozen=True)
class Route:
    """Choices that cover every step once."""

    choices: tuple[Choice, ...]
    cycles: int

    @property
    def nbytes(self) -> int:
        return max((choice.nbytes for choice in self.choices), default=0)


class Menu:
    def __init__(self, program: Program, cpu: Cpu, may_spend: bool) -> None:
        self._program, self._cpu, self._may_spend = program, cpu, may_spend
        self._occupancy = Occupancy(program)
        limits.RAM_BYTES.check(max(self._occupancy.entering) + place_state(program)[1])
        self._routines = [Routines(step.kernel, cpu, may_spend) for step in program.steps]
        self._starting_at = [
            list(single_choices(step, time, routines.fastest, self._occupancy))
            for time, (step, routines) in enumerate(zip(program.steps, self._routines, strict=True))
        ]
        self.least_cycles = sum(routines.fastest.cycles for routines in self._routines)

    def widen(self, spare_cycles: float) -> None:
        """Adds leaner variants and streams round the heaviest steps, while that may help."""
        steps, entering = self._program.steps, self._occupancy.entering
        floor = max(entering[0], entering[-1])
        fastest = [min(each, key=lambda choice: choice.cycles).nbytes for each in self._starting_at]
        heavy = [time for time, nbytes in enumerate(fastest) if nbytes > floor]
        for time in heavy:
            for option in self._routines[time].all[1:]:
                self._starting_at[time] += single_choices(
                    steps[time], time, option, self._occupancy
                )
        least = [min(choice.nbytes for choice in each) for each in self._starting_at]
        ceiling = max(least, default=0)
        members = list(map(Members, steps, self._routines))
        # A jump could land in the middle of a stream.
        walls = sorted({*self._program.labels.values(), len(steps)})
        drafted: set[int] = set()
        for time in sorted(heavy, key=lambda time: -fastest[time]):
            if fastest[time] <= floor:
                break
            for first in sorted(set(range(time + 1)[-_LONGEST_STREAM:]) - drafted):
                drafted.add(first)
                end = min(first + _LONGEST_STREAM, walls[bisect.bisect_right(walls, first)])
                for draft in self._drafts(first, members[first:end], ceiling, spare_cycles):
                    for choice in draft.choices():
                        self._starting_at[first].append(choice)
                        for each in choice.steps:
                            least[each] = min(least[each], choice.nbytes)
            # Every way to run this step is now known, and no route can be smaller than the least.
            floor = max(floor, least[time])

    def _drafts(
        self, first: int, candidates: Sequence[Members], most_bytes: int, spare_cycles: float
    ) -> Iterator[Draft]:
        seen: set[tuple[int, ...]] = set()
        for gait in Gait:
            members: tuple[Member, ...] = ()
            uses: Uses = {}
            for time, candidate in enumerate(candidates, first):
                if (member := candidate.at(gait)) is None:
                    break
                members, uses = (*members, member), with_uses_of(member, len(members), uses)
                if not can_follow(members, uses):
                    break
                if (key := tuple(map(id, members))) in seen:
                    continue
                steps = range(first, time + 1)
                draft = Draft(steps, members, uses, self._occupancy, self._cpu, self._may_spend)
                if (
                    not draft.is_sensible
                    or draft.cycles - sum(each.whole_cycles for each in members) > spare_cycles
                    or draft.own_bytes > most_bytes
                ):
                    break
                seen.add(key)
                yield draft

    @property
    def sizes(self) -> list[int]:
        """Every limit at which the best route could change, in order."""
        return sorted({0, *(choice.nbytes for each in self._starting_at for choice in each)})

    def fastest_within(self, nbytes: int, with_slides: bool = True) -> Route | None:
        """By dynamic programming over the steps, and whether the last output ran into its input.

        Each such output lies lower than the one before, so the next is charged for a slide back up.
        """
        best: list[dict[bool, tuple[int, Choice | None, bool]]] = [
            {} for _ in self._occupancy.entering
        ]
        best[0][False] = 0, None, False
        for time, choices in enumerate(self._starting_at):
            for has_sunk, (cycles, _, _) in sorted(best[time].items()):
                for choice in (each for each in choices if each.nbytes <= nbytes):
                    total, overlap = cycles + choice.cycles, choice.overlap
                    if with_slides and has_sunk and overlap and overlap.lead:
                        total += Slide.cycles_for(overlap.input.nbytes)
                    sinks = overlap is not None and (has_sunk or overlap.lead > 0)
                    arrivals = best[choice.steps.stop]
                    if sinks not in arrivals or total < arrivals[sinks][0]:
                        arrivals[sinks] = total, choice, has_sunk
        if not best[-1]:
            return None
        route: list[Choice] = []
        cycles, last, had_sunk = min(best[-1].values(), key=lambda arrival: arrival[0])
        while last is not None:
            route.append(last)
            _, last, had_sunk = best[last.steps.start][had_sunk]
        return Route(tuple(reversed(route)), cycles)
