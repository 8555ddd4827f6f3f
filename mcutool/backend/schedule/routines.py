"""The routines that could run a kernel, from the fastest to the one with the least scratch."""

import functools
from dataclasses import dataclass
from typing import Any

from mcutool.backend.plan.placement import round_up
from mcutool.backend.variants.registry import estimates
from mcutool.backend.variants.staging import Stageable, Staging
from mcutool.ir.program import Kernel, Routine, Variant
from mcutool.ir.program.buffers import WORD
from mcutool.targets.cpu import Cpu

_SLOWEST = 2
"""A variant that saves scratch may take at most this many times as long as the fastest."""


@dataclass(frozen=True)
class CostedRoutine:
    routine: Routine
    cycles: int

    @functools.cached_property
    def scratch_bytes(self) -> int:
        scratch = (operand.view for operand in self.routine.operands() if operand.is_scratch)
        return sum(round_up(view.nbytes, WORD) for view in scratch)

    @functools.cached_property
    def staging(self) -> Staging:
        return self.routine.staging() if isinstance(self.routine, Stageable) else Staging()


@dataclass(frozen=True)
class RoutineOptions:
    kernel: Kernel
    cpu: Cpu
    allow_costly: bool

    @functools.cached_property
    def _estimates(self) -> list[tuple[type[Variant[Any]], int]]:
        found = estimates(self.kernel, self.cpu, self.allow_costly)
        return sorted(found.items(), key=lambda pair: pair[1])

    @functools.cached_property
    def fastest(self) -> CostedRoutine:
        if not self._estimates:
            return CostedRoutine(self.kernel, self.kernel.plain_cycles())
        variant, cycles = self._estimates[0]
        return CostedRoutine(variant.of(self.kernel), cycles)

    @functools.cached_property
    def all(self) -> list[CostedRoutine]:
        """The trade-offs: each routine is slower than the one before, and needs less scratch."""
        options = [self.fastest]
        usual = min(
            (cycles for variant, cycles in self._estimates if not variant.is_costly), default=0
        )
        for variant, cycles in self._estimates[1:]:
            if options[-1].scratch_bytes and cycles <= _SLOWEST * usual:
                option = CostedRoutine(variant.of(self.kernel), cycles)
                if option.scratch_bytes < options[-1].scratch_bytes:
                    options.append(option)
        return options

    def within(self, scratch_bytes: int) -> CostedRoutine:
        """The fastest that needs no more, or else the one that needs least."""
        if self.fastest.scratch_bytes <= scratch_bytes:
            return self.fastest
        return next(
            (each for each in self.all if each.scratch_bytes <= scratch_bytes), self.all[-1]
        )
