"""Rewrites a program to follow a schedule, and places its buffers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mcutool.backend.plan import Plan
from mcutool.backend.plan.planner import place_buffers
from mcutool.backend.schedule.choices import Choice
from mcutool.backend.schedule.search_space import Schedule
from mcutool.ir.graph import DType
from mcutool.ir.program import Buffer, Item, Overlap, Program, Step, Stream, Task, View
from mcutool.ops.slide import Slide


@dataclass(frozen=True)
class PlanCandidate:
    """A schedule, and the steps before which a slide moves the input back up the arena."""

    schedule: Schedule
    slides: frozenset[int]

    @property
    def cycles(self) -> int:
        choices = self.schedule.choices
        moved = (c.overlap.input for c in choices if c.overlap and c.steps.start in self.slides)
        return sum(c.cycles for c in choices) + sum(Slide.cycles_for(b.nbytes) for b in moved)

    def plan(self, program: Program) -> Plan:
        plan = place_buffers(_rewritten(program, self.schedule.choices, self.slides))
        return replace(plan, estimated_cycles=self.cycles)


def plan_candidates(schedule: Schedule, room: int) -> Iterator[PlanCandidate]:
    """The schedule with ever more slides, from the fewest that `room` allows.

    More room only adds to the front of the list.
    """
    while True:
        slides, deepest = _slides(schedule.choices, room)
        yield PlanCandidate(schedule, slides)
        if not deepest:
            return
        room = deepest - 1 if deepest > schedule.nbytes else 0


def _slides(choices: Sequence[Choice], room: int) -> tuple[frozenset[int], int]:
    """The slides that keep each chain of overlaps within `room`, and the most bytes any then spans.

    Other buffers are taken to find no place in the gaps that a chain leaves above it.
    """
    slides, deepest = set(), 0
    chains: dict[Buffer, tuple[int, int]] = {}
    for choice in choices:
        if overlap := choice.overlap:
            beside = choice.nbytes - overlap.nbytes
            depth, others = chains.pop(overlap.input, (0, 0))
            depth, others = depth and depth + overlap.lead, max(others, beside)
            if overlap.lead and depth > overlap.nbytes:
                if depth + others > room:
                    slides.add(choice.steps.start)
                    depth, others = 0, beside
                else:
                    deepest = max(deepest, depth + others)
            chains[overlap.output] = max(depth, overlap.nbytes), others
    return frozenset(slides), deepest


def _rewritten(program: Program, choices: Sequence[Choice], slides: frozenset[int]) -> Program:
    """A stream takes the place of its first step, so that boundaries follow what they observe."""
    tasks: dict[Item, Sequence[Task]] = dict.fromkeys(program.steps, ())
    for choice in choices:
        tasks[program.steps[choice.steps.start]] = _tasks(choice, choice.steps.start in slides)
    body = (each for item in program.body for each in tasks.get(item, (item,)))
    return replace(program, body=tuple(body))


def _tasks(choice: Choice, slides: bool) -> list[Task]:
    tasks, overlap = list(choice.tasks()), choice.overlap
    if overlap is None:
        return tasks
    place = next((at for at, task in enumerate(tasks) if isinstance(task, Stream)), 0)
    task = tasks[place]
    tasks[place : place + 1] = (
        _after_a_slide(task, overlap) if slides else [replace(task, overlap=overlap)]
    )
    return tasks


def _after_a_slide(task: Task, overlap: Overlap) -> list[Task]:
    """The input dies with the task, so nothing else needs to know that it moved."""
    old = overlap.input
    new = replace(old)
    source, result = (View(buffer, DType.UINT8, (old.nbytes,)) for buffer in (old, new))
    slide = Slide(input=source, output=result, bytes=old.nbytes)
    reader = next(s for s in task.steps if any(o.view.buffer is old for o in s.operands))
    moved = task.with_views(lambda view: replace(view, buffer=new) if view.buffer is old else view)
    return [Step(slide, slide, reader.origins), replace(moved, overlap=replace(overlap, input=new))]
