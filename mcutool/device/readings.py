"""Counts the work of one inference, step by step, by the best means that a place has."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcutool.backend.plan import Plan
from mcutool.codegen.table import Table
from mcutool.device import harness
from mcutool.device.connection import open_device, open_firmware
from mcutool.device.target import Target
from mcutool.device.testing.verdict import Method
from mcutool.device.toolchain import Firmware
from mcutool.support.errors import BoardError


@dataclass(frozen=True)
class Counts:
    total: int
    by_step: Counter[int]

    def of(self, steps: Iterable[int]) -> int:
        return sum(self.by_step[step] for step in steps)


@dataclass(frozen=True)
class Readings:
    method: Method
    instructions: Counts | None = None
    cycles: Counts | None = None
    stack_bytes: int | None = None
    longest_slice_cycles: int | None = None
    clock_hz: int | None = None
    """As a board's connection found it."""


def take_readings(
    target: Target, plan: Plan, firmware: Firmware | None, inputs: Sequence[bytes]
) -> Readings:
    """`firmware` is None where the user built it."""
    if firmware and target.on == "emulator" and firmware.board.emulator == "unicorn":
        tally = harness.meter_inference(firmware, inputs)
        instructions = Counts(tally.instructions.total(), tally.instructions)
        if tally.cycles is None:
            return Readings("instructions", instructions, None, tally.stack_bytes)
        cycles = Counts(tally.cycles.total(), tally.cycles)
        longest = _longest_slice(tally.calls, Table.of(plan.program).slice_ends)
        return Readings("modelled", instructions, cycles, tally.stack_bytes, longest)

    opening = open_firmware(target, plan, firmware) if firmware else open_device(target, plan)
    with opening as device:
        device.write_inputs(inputs)
        total = device.invoke()
        if total is None:
            raise BoardError(
                f"The {target.name} gave no count for the inference: its counter does not "
                "run, or the inference outlasts the counter's 32 bits.",
                "Use --on emulator, or profile a smaller model."
                if firmware
                else "Set the `cycles` function of the runner's port, or profile a smaller model.",
            )
        by_step = device.time_steps(inputs, len(Table.of(plan.program).entries))
    counts = Counts(total, Counter(dict(enumerate(by_step))))
    if target.on == "board":
        return Readings("measured", cycles=counts, clock_hz=device.clock_hz)
    return Readings("instructions", instructions=counts)


def _longest_slice(calls: Iterable[tuple[int, int]], ends: Sequence[bool]) -> int:
    slices = [0]
    for step, cycles in calls:
        slices[-1] += cycles
        slices += [0] * ends[step]
    return max(slices)
