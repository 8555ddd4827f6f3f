"""The stages of a stream: each is one step, in the form that makes a few rows a call."""

import enum
import functools
from dataclasses import dataclass, replace

from mcutool.backend.plan.placement import round_up
from mcutool.backend.schedule.routines import CostedRoutine, RoutineOptions
from mcutool.backend.schedule.slices import with_margin
from mcutool.ir.graph.role import Role
from mcutool.ir.program import RowForm, Step, Storage
from mcutool.ir.program.stream import MOST_TICKS
from mcutool.ir.program.struct import Access, Operand

TICK_BUDGET = MOST_TICKS // 2
"""The most ticks of a stream that is made to save RAM."""
_MOST_CALLS = 128
"""A tall image, or a long signal, is made in fewer and larger calls than its rows."""
_COARSE_ROWS = 4
_CALL_CYCLES = 300
"""Mostly for bringing the kernel back into the instruction cache."""


class Granularity(enum.IntEnum):
    """How many rows each stage makes in a call, from the fastest setting to the smallest."""

    COARSE = enum.auto()
    """Several rows a call."""
    NATIVE = enum.auto()
    """As many rows as each variant makes at once."""
    ROW = enum.auto()
    LEAN_ROW = enum.auto()
    """Single rows, by the variant with the least scratch."""


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a stream, with its row form and the routine that runs it."""

    step: Step
    form: RowForm
    option: CostedRoutine
    options: RoutineOptions
    """Those of the step run whole."""

    @functools.cached_property
    def whole_cycles(self) -> int:
        """A lower bound for the step as a stage."""
        return self.options.fastest.cycles

    @functools.cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(o for o in self.form.kernel.operands() if not o.view.is_constant)

    @property
    def calls(self) -> int:
        return -(-self.form.rows // self.form.count)

    @functools.cached_property
    def cycles(self) -> int:
        form, calls = self.form, self.calls
        work = max(self.option.cycles * (1 if form.kernel.row_count else calls), self.whole_cycles)
        return (
            work + calls * _CALL_CYCLES + sum(k.plain_cycles() for k in (*form.before, *form.after))
        )

    @functools.cached_property
    def longest_cycles(self) -> float:
        """The most that one call may take."""
        share = self.form.count / self.form.rows if self.form.kernel.row_count else 1
        return with_margin(self.option.routine, self.option.cycles * share)


class StageOptions:
    """A step's stage at each granularity, made on demand because packing weights takes time."""

    def __init__(self, step: Step, whole: RoutineOptions, most_cycles: float) -> None:
        """Calls get fewer rows than their granularity says, if they would exceed `most_cycles`."""
        self._step, self._whole, self._most_cycles = step, whole, most_cycles
        # A history does not change while it is read, as other state may.
        is_steady = all(b.role is Role.HISTORY for b in step.buffers(Storage.STATE))
        self._single = (
            step.kernel.by_rows(1)
            if is_steady and not step.buffers(Storage.STATE, Access.WRITE)
            else None
        )
        self._forms: dict[int, tuple[RowForm, RoutineOptions]] = {}
        self._stages: dict[tuple[int, int], Stage] = {}
        self._by_granularity: dict[Granularity, Stage | None] = {}

    def at(self, granularity: Granularity) -> Stage | None:
        """None if the step cannot stream in time. Granularities with equal stages share one."""
        if self._single is None:
            return None
        if granularity not in self._by_granularity:
            stage = self._stage(granularity, self._single.rows)
            is_in_time = stage.longest_cycles <= self._most_cycles
            self._by_granularity[granularity] = stage if is_in_time else None
        return self._by_granularity[granularity]

    def in_slices(self) -> Stage | None:
        """With as many rows a call as the time allows."""
        if self._single is None:
            return None
        stage = self._within_time(self._single.rows, is_lean=False)
        # Chunks are equal, so a count of rows with few factors may leave far too many.
        return stage if stage.calls <= MOST_TICKS else None

    def _stage(self, granularity: Granularity, all_rows: int) -> Stage:
        rows = 1 << (-(-all_rows // _MOST_CALLS) - 1).bit_length()
        if granularity in (Granularity.COARSE, Granularity.NATIVE):
            together = self._with(max(rows, _COARSE_ROWS))[1].fastest.routine.rows_at_once()
            rows = round_up(
                max(rows, _COARSE_ROWS) if granularity is Granularity.COARSE else rows, together
            )
        return self._within_time(rows, is_lean=granularity is Granularity.LEAN_ROW)

    def _within_time(self, rows: int, is_lean: bool) -> Stage:
        assert self._single is not None
        fewest = -(-self._single.rows // TICK_BUDGET)
        while True:
            form, routines = self._with(rows)
            option = routines.all[-1] if is_lean else routines.fastest
            stage = Stage(self._step, form, option, self._whole)
            if rows <= fewest or stage.longest_cycles <= self._most_cycles:
                return self._stages.setdefault((rows, option.scratch_bytes), stage)
            fitting = min(int(rows * self._most_cycles / stage.longest_cycles), rows - 1)
            together = option.routine.rows_at_once()
            rows = max(fitting // together * together or fitting, fewest)

    def _with(self, rows: int) -> tuple[RowForm, RoutineOptions]:
        if rows not in self._forms:
            form = self._step.kernel.by_rows(rows)
            assert form is not None
            self._forms[rows] = form, replace(self._whole, kernel=form.kernel)
        return self._forms[rows]
