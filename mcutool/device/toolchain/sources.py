"""Gathers the files of a build: the library under src/, and all else under runner/."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace

from mcutool.codegen.binding import binding
from mcutool.codegen.library import Library
from mcutool.codegen.render import render
from mcutool.codegen.runner import (
    BINDING,
    ServedModel,
    hash_files,
    library_files,
    runner_with,
    under_runner,
)
from mcutool.support.resources import FIRMWARE
from mcutool.targets.board import Board, Region
from mcutool.targets.board.families import traits_of
from mcutool.targets.board.model import pin_number

LINKER_SCRIPT = "runner/firmware.ld"

# A fused multiply-add rounds once where the simulator rounds twice.
C_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-Isrc")


def host_runner() -> dict[str, bytes]:
    return runner_with(FIRMWARE / "startup" / "mcu_host.c")


def batch_runner() -> dict[str, bytes]:
    """Of the serial runner, it needs only the model's interface and the arena's guards."""
    shared = (FIRMWARE / "runner" / name for name in ("mcu_runner.h", "mcu_guard.h", "mcu_guard.c"))
    return under_runner(*shared, FIRMWARE / "startup" / "mcu_host_batch.c")


def board_runner(board: Board) -> dict[str, bytes]:
    startup, chips = FIRMWARE / "startup", FIRMWARE / "chips"
    driver = board.own_driver or chips / f"{board.chip}.c"
    # The headers beside a user's driver come last, and so replace any of ours with their names.
    drivers = *sorted(chips.glob("*.h")), driver, *sorted(driver.parent.glob("*.h"))
    starting = (
        startup / name
        for name in (board.architecture.startup, "mcu_ram.h", "mcu_slot.h", "mcu_memory.c")
    )
    boot = [startup / "mcu_boot.S"] if traits_of(board) else []
    files = runner_with(*starting, *drivers, *boot)
    return files | {"runner/mcu_board.h": _board_header(board), LINKER_SCRIPT: linker_script(board)}


def _board_header(board: Board) -> bytes:
    uart = asdict(replace(board.uart, clock_hz=board.uart.clock_hz or board.clock_hz))
    uart |= {key: pin_number(uart[key]) for key in ("tx_pin", "rx_pin") if uart[key]}
    settings = {
        "CLOCK_HZ": board.clock_hz,
        "APPLICATION_OFFSET": board.application_offset,
        "CORE_MAY_HAVE_CACHES": int(board.cpu.may_have_caches),
        **({"HAS_SLOWER_RAM": 1} if board.slower_ram else {}),
        **{f"HAS_{trait}": 1 for trait in traits_of(board)},
        **{f"UART_{key.upper()}": v for key, v in uart.items() if v is not None},
    }
    return render("firmware/mcu_board.h.j2", settings=settings).encode()


def linker_script(board: Board, arena: Region | None = None) -> bytes:
    """`arena` is the slower RAM that takes the arena, if any does."""
    spare = max(board.slower_ram, key=lambda region: region.size, default=None)
    return render("firmware/firmware.ld.j2", board=board, arena=arena, spare=spare).encode()


def bind(
    library: Library, runner: Mapping[str, bytes], settings: Iterable[str]
) -> tuple[dict[str, bytes], ServedModel, str]:
    """Every file of a build, what it serves, and its id: a hash of the files and `settings`."""
    model = ServedModel.of(library)
    build_id = hash_files(runner, (model.source_id, *settings))
    bound = binding(library, model.source_id, build_id)
    return {**library_files(library), **runner, BINDING: bound}, model, build_id
