"""Rewrites a program to follow a route, and places its buffers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mcutool.graph import DType
from mcutool.ops.slide import Slide
from mcutool.plan import Plan
from mcutool.plan.planner import place_buffers
from mcutool.program import Buffer, Item, Overlap, Program, Step, Stream, Task, View
from mcutool.schedule.choices import Choice
from mcutool.schedule.menu import Route

_TOLERANCE = 0.005
"""How far past its limit an arena may go before more slides are tried. Alignment takes some."""


def follow(program: Program, route: Route, limit: int, is_strict: bool) -> Plan:
    """With as few slides as keep the arena to `limit`, or else with those that come nearest."""
    plans: dict[frozenset[int], Plan] = {}
    for others_count, room in ((False, limit), (True, limit), (True, 0)):
        slides = frozenset(_slides(route.choices, room, others_count))
        if slides not in plans:
            moved = (c.overlap for c in route.choices if c.overlap and c.steps.start in slides)
            cycles = sum(choice.cycles for choice in route.choices)
            cycles += sum(Slide.cycles_for(overlap.input.nbytes) for overlap in moved)
            plan = place_buffers(_rewritten(program, route.choices, slides))
            plans[slides] = replace(plan, estimated_cycles=cycles)
            if plan.arena_bytes <= (limit if is_strict else math.ceil(limit * (1 + _TOLERANCE))):
                break
    return min(plans.values(), key=lambda plan: plan.arena_bytes)


def _slides(choices: Sequence[Choice], room: int, others_count: bool) -> Iterator[int]:
    """The steps before which a chain of overlaps must start afresh, to stay within `room`.

    Other buffers may or may not find a place in the gaps that a chain leaves as it sinks.
    """
    chains: dict[Buffer, tuple[int, int]] = {}
    for choice in choices:
        if overlap := choice.overlap:
            beside = (choice.nbytes - overlap.nbytes) * others_count
            depth, others = chains.pop(overlap.input, (0, 0))
            depth, others = depth and depth + overlap.lead, max(others, beside)
            if overlap.lead and depth > overlap.nbytes and depth + others > room:
                yield choice.steps.start
                depth, others = 0, beside
            chains[overlap.output] = max(depth, overlap.nbytes), others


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
