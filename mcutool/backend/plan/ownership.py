"""Knows which tensor each byte of the arena holds, and objects to a read that would get another's.

NumPy reads all of a kernel's inputs before it writes, which would hide a bad overlap. So calls are
replayed here as the C may make them: a group of rows at a time, its writes ahead of its reads.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from mcutool.backend.plan.plan import Plan
from mcutool.ir.program import Buffer, Step, Storage
from mcutool.ir.program.struct import Operand

_Owner = tuple[Buffer, int]
"""A buffer and, for a line buffer, how many times its rows had gone round."""


class PlanClashError(AssertionError):
    """A bug in mcutool, caught before it could give a wrong answer."""


class _Roles(NamedTuple):
    """A step's operands in the arena, by what each of its calls must check."""

    read: list[Operand]
    written: list[Operand]
    exposed: list[Operand]
    """Those that must outlast the call's writes, and that a write could reach."""
    sharing: list[tuple[Operand, Operand]]
    """A written operand and an exposed one, of one buffer."""
    is_tight: bool
    """Whether an output lies on an input, so that the order of the rows matters."""


class Ownership:
    def __init__(self, plan: Plan) -> None:
        self._roles: dict[Step, _Roles] = {}
        self._offsets = plan.offsets
        self._starts = [0]
        self._owners: list[_Owner | None] = [None]

    def give(self, buffer: Buffer, span: range) -> None:
        """Notes a write to some bytes of a buffer."""
        for start, stop, owner in self._runs(buffer, span):
            first = bisect.bisect_left(self._starts, start)
            end = bisect.bisect_right(self._starts, stop)
            self._owners[first:end] = owner, self._owners[end - 1]
            self._starts[first:end] = start, stop

    def require(self, buffer: Buffer, span: range, who: Step | str) -> None:
        for start, stop, owner in self._runs(buffer, span):
            first = bisect.bisect_right(self._starts, start) - 1
            for found in self._owners[first : bisect.bisect_left(self._starts, stop)]:
                if found != owner:
                    holds = f"hold {found[0].label}" if found else "are unwritten"
                    what = "hold other rows" if found and found[0] is buffer else holds
                    raise PlanClashError(
                        f"{describe(who)} reads {buffer.label} where its bytes {what}"
                    )

    def call(self, step: Step, rows: range) -> None:
        if step not in self._roles:
            self._roles[step] = self._roles_in(step)
        read, written, exposed, sharing, is_tight = self._roles[step]
        for group in _groups(step, rows, step.routine.rows_at_once() if is_tight else len(rows)):
            # What a call may write is not what it must, so it cannot vouch for its own input.
            for operand in read:
                self.require(operand.view.buffer, operand.span(group), step)
            for operand in written:
                self.give(operand.view.buffer, operand.span(group))
            for operand in exposed:
                self.require(operand.view.buffer, operand.span(group), step)
            for first, second in sharing:
                one, other = first.span(group), second.span(group)
                if max(one.start, other.start) < min(one.stop, other.stop):
                    raise PlanClashError(f"{describe(step)} spoils {second.view.buffer.label}")

    def _roles_in(self, step: Step) -> _Roles:
        operands = [o for o in step.operands if o.view.buffer.storage is Storage.ARENA]
        written = [operand for operand in operands if operand.is_written]
        read = [operand for operand in operands if operand.is_read]
        late = [operand for operand in read if not self._is_read_first(step, operand, written)]
        meeting = [
            (first, second)
            for first in written
            for second in (*late, *written)
            if first is not second and self._meet(first, second)
        ]
        # Rows that go round a line buffer may also overwrite each other.
        exposed = [*(second for _, second in meeting), *(o for o in written if o.pattern)]
        sharing = [pair for pair in meeting if pair[0].view.buffer is pair[1].view.buffer]
        is_tight = any(not second.is_written for _, second in meeting)
        return _Roles(read, written, exposed, sharing, is_tight)

    def _is_read_first(self, step: Step, operand: Operand, written: list[Operand]) -> bool:
        """Whether the routine promises to read each byte before it writes there."""
        if operand.is_written or step.routine.may_overlap:
            return True
        address = self._offsets[operand.view.buffer] + operand.view.offset
        return (
            operand.view.motion is None
            and operand.view in step.routine.in_place()
            and all(
                not self._meet(each, operand)
                or (
                    not each.is_scratch
                    and self._offsets[each.view.buffer] + each.view.offset == address
                )
                for each in written
            )
        )

    def _meet(self, first: Operand, second: Operand) -> bool:
        one, other = first.view.buffer, second.view.buffer
        return -other.nbytes < self._offsets[other] - self._offsets[one] < one.nbytes

    def _runs(self, buffer: Buffer, span: range) -> Iterator[tuple[int, int, _Owner]]:
        """Where in the arena some bytes are: in more than one run, if they go round."""
        if buffer.storage is not Storage.ARENA:
            return
        position = span.start
        while position < span.stop:
            lap, within = divmod(position, buffer.nbytes)
            length = min(span.stop - position, buffer.nbytes - within)
            start = self._offsets[buffer] + within
            yield start, start + length, (buffer, lap)
            position += length


def describe(who: Step | str) -> str:
    if isinstance(who, str):
        return who
    return f"{type(who.routine).__name__} for {' + '.join(map(str, who.origins)) or 'an output'}"


def _groups(step: Step, rows: range, size: int) -> Iterator[range]:
    if count := step.kernel.row_count:
        rows = rows[: count - rows.start]
        yield from (rows[first : first + size] for first in range(0, len(rows), size))
    else:
        yield rows
