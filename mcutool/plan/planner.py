"""States a program's needs as a placement problem: lifetimes, alignment and in-place sharing."""

from collections.abc import Mapping

from mcutool.plan.checker import check_plan
from mcutool.plan.placement import Block, extent, place, round_up
from mcutool.plan.plan import STATE_ALIGNMENT, Plan
from mcutool.program import Buffer, Program, Step, Storage
from mcutool.program.buffers import WORD
from mcutool.program.struct import Access


def plan_memory(program: Program) -> Plan:
    """Places every buffer, and has the result checked independently."""
    needs = _needs(program)
    hosts = _share_in_place(program, needs)
    blocks: dict[Buffer, Block] = {}
    for buffer, block in needs.items():
        _include(blocks, hosts.get(buffer, buffer), block)
    placed = place(list(blocks.values()))
    offsets = dict(zip(blocks, placed, strict=True))
    offsets.update({buffer: offsets[host] for buffer, host in hosts.items()})
    # C has no arrays of size zero.
    size = round_up(max(extent(list(blocks.values()), placed), 1), WORD)
    state, state_bytes = _place_state(program)
    plan = Plan(program, offsets | state, size, state_bytes)
    check_plan(plan)
    return plan


def _place_state(program: Program) -> tuple[dict[Buffer, int], int]:
    """State is always alive, so its buffers lie one after another."""
    used = [operand.view for step in program.steps for operand in step.operands]
    offsets, end = {}, 0
    for buffer in dict.fromkeys(v.buffer for v in used if v.buffer.storage is Storage.STATE):
        offsets[buffer] = round_up(end, buffer.alignment)
        end = offsets[buffer] + buffer.nbytes
    margins = (step.routine.over_read for step in program.steps if step.buffers(Storage.STATE))
    return offsets, round_up(end + max(margins, default=0), STATE_ALIGNMENT)


def _include(blocks: dict[Buffer, Block], buffer: Buffer, new: Block) -> None:
    old = blocks.get(buffer, new)
    blocks[buffer] = Block(
        max(old.size, new.size),
        max(old.alignment, new.alignment),
        min(old.start, new.start),
        max(old.end, new.end),
        max(old.margin, new.margin),
    )


def _needs(program: Program) -> dict[Buffer, Block]:
    """Time counts steps. The caller fills inputs at -1, and reads outputs after the last."""
    needs: dict[Buffer, Block] = {}

    def touch(buffer: Buffer, time: int, alignment: int = 1, margin: int = 0) -> None:
        if buffer.storage is Storage.ARENA:
            aligned = max(buffer.alignment, alignment)
            _include(needs, buffer, Block(buffer.nbytes, aligned, time, time + 1, margin))

    for port in program.inputs:
        touch(port.view.buffer, -1)
    for time, step in enumerate(program.steps):
        for operand in step.operands:
            margin = step.routine.over_read if operand.access & Access.READ else 0
            touch(operand.view.buffer, time, step.routine.alignment, margin)
    for view in program.results:
        touch(view.buffer, len(program.steps))
    # What a loop takes from before it is needed again in every round.
    for last in range(len(program.steps)):
        for first in (target for target in program.successors(last) if target <= last):
            for buffer in [b for b, need in needs.items() if need.start < first < need.end]:
                touch(buffer, last)
    return needs


def _share_in_place(program: Program, needs: Mapping[Buffer, Block]) -> dict[Buffer, Buffer]:
    """Maps each buffer that takes over another's bytes to the first buffer that had them."""
    hosts: dict[Buffer, Buffer] = {}
    for time, step in enumerate(program.steps):
        dying = [buffer for buffer in _replaceable(step) if needs[buffer].end == time + 1]
        written = [o.view for o in step.operands if o.access & Access.WRITE and not o.is_scratch]
        if dying and written[0].offset == 0 and written[0].buffer.storage is Storage.ARENA:
            (output,) = written
            if needs[output.buffer].start == time:
                hosts[output.buffer] = hosts.get(dying[0], dying[0])
    return hosts


def _replaceable(step: Step) -> list[Buffer]:
    """Buffers that the step reads from their start, and only through inputs that it may replace."""
    views = [view for view in step.routine.in_place() if view.offset == 0]
    return [
        buffer
        for buffer in step.buffers(Storage.ARENA, Access.READ)
        if all(o.view in views for o in step.operands if o.view.buffer is buffer)
    ]
