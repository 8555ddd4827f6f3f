"""Fits a model to a board. Every command that names a board plans here, so all get one plan.

The generator and the toolchain take long to import, and the simulator needs neither.
"""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mcutool.api.model import StrPath
from mcutool.board import Board, load_board
from mcutool.compiler import compile_graph
from mcutool.cpu import Cpu, find_cpu
from mcutool.errors import DoesNotFitError, FlashOverflowError, UsageError
from mcutool.graph import Graph
from mcutool.plan import Plan
from mcutool.plan.usage import flash_usage
from mcutool.schedule.goals import OverBudgetError
from mcutool.settings import Settings

if TYPE_CHECKING:
    from mcutool.codegen.library import Library
    from mcutool.toolchain import Firmware
    from mcutool.toolchain.sources import ServedModel

FIRMWARE_NAME = "model"
"""The library's name inside firmware. It is fixed, so that renaming a file keeps the build id."""
_RUNNER_STATIC_BYTES = 288
"""Enough for the runner, the guards, the model's handle, a timer and padding."""
_EXTERNAL_SPARE_BYTES = 20
"""The padding of each buffer that the runner holds for the model, and the pointer to it."""

_log = logging.getLogger("mcutool")


def cpu_or_board(cpu: str | None, board: StrPath | None) -> tuple[Cpu, Board | None]:
    if board is not None and cpu is None:
        loaded = load_board(board)
        return loaded.cpu, loaded
    if cpu is not None and board is None:
        return find_cpu(cpu), None
    raise UsageError(
        "A model is compiled for either a CPU or a board.",
        "Give one of --cpu (such as cortex-m4 or generic) and --board (such as nrf52).",
    )


def plan_for(graph: Graph, cpu: Cpu, board: Board | None, settings: Settings) -> Plan:
    """The plan that a command uses, about which the user is warned once."""
    plan = plan_for_board(graph, board, settings) if board else compile_graph(graph, cpu, settings)
    _warn_of_overflow(plan)
    return plan


def _warn_of_overflow(plan: Plan) -> None:
    found = {step.origins: how for step in plan.program.steps if (how := step.kernel.overflow())}
    for origins, how in found.items():
        _log.warning(
            f"Some inputs could overflow {' + '.join(map(str, origins))}: {how}. "
            "It would wrap, as in the reference. Check it on real data, or quantise it again "
            "with a wider range."
        )


def plan_for_board(graph: Graph, board: Board, settings: Settings) -> Plan:
    """The plan that `settings` give or, if the board lacks the RAM, the fastest that fits."""
    wanted = compile_graph(graph, board.cpu, settings)
    # An allowance and not a measurement, so that the plan does not depend on the compiler.
    kept = board.stack_bytes + _RUNNER_STATIC_BYTES
    kept += sum(buffer.nbytes + _EXTERNAL_SPARE_BYTES for buffer in wanted.program.external)
    kept += sum(
        port.view.nbytes for port in wanted.program.inputs[len(wanted.program.model_inputs) :]
    )
    room = max(board.ram.size - kept, 0)
    if flash_usage(wanted).nbytes > board.image_room and settings.optimize == "speed":
        plan = plan_for_board(graph, board, replace(settings, optimize="balanced"))
        _log.warning(
            f"Replanned to fit {board.name}, with --optimize balanced: "
            "the kernels of --optimize speed need more flash than it has."
        )
        return plan
    if wanted.ram_bytes <= room:
        return _checked(wanted, board, kept)
    try:
        plan = _fastest_within(graph, board, replace(settings, ram_budget=room))
    except OverBudgetError as error:
        plan = error.smallest
    _checked(plan, board, kept)
    extra = plan.estimated_cycles / max(wanted.estimated_cycles, 1) - 1
    cost = f"about {extra:.0%} more" if extra >= 0.01 else "under 1% more"
    _log.warning(
        f"Replanned to fit {board.name}: {plan.ram_bytes:,} bytes of arena and state "
        f"instead of {wanted.ram_bytes:,}, for {cost} cycles (an estimate)."
    )
    return plan


def firmware_for(
    plan: Plan, board: Board, cc: str | None, library: "Library | None" = None
) -> "Firmware":
    from mcutool.codegen.generate import generate_library
    from mcutool.toolchain import build_firmware

    return build_firmware(library or generate_library(plan, FIRMWARE_NAME), board, cc, plan)


def served_model(plan: Plan) -> "ServedModel":
    """Its id does not depend on the name that a user gives the library."""
    from mcutool.codegen.generate import generate_library
    from mcutool.toolchain.sources import ServedModel

    return ServedModel.of(generate_library(plan, FIRMWARE_NAME))


@contextlib.contextmanager
def explaining_flash_overflow(
    graph: Graph, board: Board | None, cc: str | None, settings: Settings
) -> Iterator[None]:
    """Changes the remedy where only the costly kernels of `--optimize speed` overflow flash."""
    try:
        yield
    except FlashOverflowError as error:
        if board is None or settings.optimize != "speed":
            raise
        try:
            plan = plan_for_board(graph, board, replace(settings, optimize="balanced"))
            leaner = firmware_for(plan, board, cc)
        except DoesNotFitError:
            raise error from None
        raise DoesNotFitError(
            error.cause,
            "The kernels of --optimize speed trade flash for time. With --optimize balanced "
            f"the model fits, in {leaner.flash_bytes:,} bytes of flash.",
        ) from error


def _fastest_within(graph: Graph, board: Board, settings: Settings) -> Plan:
    try:
        return compile_graph(graph, board.cpu, settings)
    except OverBudgetError:
        if settings.optimize != "speed":
            raise
        # Layers that were fused for speed may be what stands in the way.
        return compile_graph(graph, board.cpu, replace(settings, optimize="balanced"))


def _checked(plan: Plan, board: Board, kept: int) -> Plan:
    constant_bytes = flash_usage(plan).nbytes
    if plan.ram_bytes + kept > board.ram.size or constant_bytes > board.image_room:
        from mcutool.toolchain.fit import Footprint, check_fit

        check_fit(
            Footprint(constant_bytes, plan.ram_bytes + kept, is_lower_bound=True), board, plan
        )
    return plan


def check_fit_together(plans: Sequence[Plan], board: Board) -> None:
    """Each fits alone, but all keep their state and their constants at once."""
    arena, state = max(p.arena_bytes for p in plans), sum(p.state_bytes for p in plans)
    if arena + state + board.stack_bytes > board.ram.size:
        raise DoesNotFitError(
            f"The models do not fit {board.name} together: they need {arena:,} bytes of arena, "
            f"{state:,} of state and {board.stack_bytes:,} of stack, "
            f"and the board has {board.ram.size:,} bytes of RAM.",
            "Try --optimize ram, or a board with more RAM.",
        )
    constants = [flash_usage(plan).nbytes for plan in plans]
    if sum(constants) > board.image_room:
        raise DoesNotFitError(
            f"The models do not fit {board.name} together: they need "
            f"{' + '.join(f'{each:,}' for each in constants)} bytes of constants, "
            f"and the board has {board.image_room:,} bytes of flash.",
            "Leave a model out, or use a board with more flash.",
        )
