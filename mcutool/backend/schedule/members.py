"""The ways in which one step could take part in a stream."""

import enum
import functools
from dataclasses import dataclass, replace

from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.routines import Option, Routines
from mcutool.ir.program import Pace, RowForm, Step, Storage
from mcutool.ir.program.struct import Operand

_MOST_CALLS = 128
"""A tall image, or a long signal, is made in fewer and larger calls than its rows."""
_AMPLE_ROWS = 4
_CALL_CYCLES = 300
"""Mostly for bringing the kernel back into the instruction cache."""


class Gait(enum.Enum):
    """How a stream's steps run, from the fastest to the smallest."""

    AMPLE = enum.auto()
    """Several rows a call."""
    NATURAL = enum.auto()
    """As many rows as each variant makes at once."""
    SINGLE = enum.auto()
    LEAN = enum.auto()
    """Single rows, by the variant with the least scratch."""


@dataclass(frozen=True)
class Member:
    step: Step
    form: RowForm
    option: Option
    whole_cycles: int
    """What the step takes on its own. Estimates are rough, but taking turns never beats it."""

    @functools.cached_property
    def pace(self) -> Pace:
        return Pace(self.form.rows, self.form.count)

    @functools.cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(o for o in self.form.kernel.operands() if not o.view.is_constant)

    @functools.cached_property
    def cycles(self) -> int:
        form, calls = self.form, self.pace.calls
        work = max(self.option.cycles * (1 if form.kernel.row_count else calls), self.whole_cycles)
        return (
            work + calls * _CALL_CYCLES + sum(k.plain_cycles() for k in (*form.before, *form.after))
        )


class Members:
    """Works out each way only when it is asked for, since packing weights takes time."""

    def __init__(self, step: Step, whole: Routines) -> None:
        self._step, self._whole = step, whole
        self._single = None if step.buffers(Storage.STATE) else step.kernel.by_rows(1)
        self._forms: dict[int, tuple[RowForm, Routines]] = {}
        self._members: dict[tuple[int, int], Member] = {}
        self._by_gait: dict[Gait, Member] = {}

    def at(self, gait: Gait) -> Member | None:
        """Gaits that come to the same thing give the same object."""
        if self._single is None:
            return None
        if gait not in self._by_gait:
            self._by_gait[gait] = self._member(gait, self._single.rows)
        return self._by_gait[gait]

    def _member(self, gait: Gait, all_rows: int) -> Member:
        rows = 1 << (-(-all_rows // _MOST_CALLS) - 1).bit_length()
        if gait in (Gait.AMPLE, Gait.NATURAL):
            together = self._with(max(rows, _AMPLE_ROWS))[1].fastest.routine.rows_at_once()
            rows = round_up(max(rows, _AMPLE_ROWS) if gait is Gait.AMPLE else rows, together)
        form, routines = self._with(rows)
        option = routines.all[-1] if gait is Gait.LEAN else routines.fastest
        member = Member(self._step, form, option, self._whole.fastest.cycles)
        return self._members.setdefault((rows, option.scratch_bytes), member)

    def _with(self, rows: int) -> tuple[RowForm, Routines]:
        if rows not in self._forms:
            form = self._step.kernel.by_rows(rows)
            assert form is not None
            self._forms[rows] = form, replace(self._whole, kernel=form.kernel)
        return self._forms[rows]
