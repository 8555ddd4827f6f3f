"""Lays out what `generate`, `build`, `flash` and `report` made."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import columns, count
from mcutool.reports.text.places import reset_clock

if TYPE_CHECKING:
    from mcutool.reports.build import BuildReport, Flashed, Generated, GeneratedModel, Packed
    from mcutool.reports.page.facts import Report
    from mcutool.reports.training_cost import TrainingCost

_PEAK_LAYERS_SHOWN = 3


def _arena(result: Generated | BuildReport | Report) -> Iterator[str]:
    layers = result.peak_layers
    bound = f"The arena's lower bound for this plan is {result.arena_lower_bound:,} B"
    if not layers:
        yield f"{bound}, set by the model's inputs or outputs"
    elif len(layers) <= _PEAK_LAYERS_SHOWN:
        yield from (f"{bound}, set by", *(f"    {layer}" for layer in layers))
    else:
        yield f"{bound}, set by {len(layers)} layers that run together"
        yield from (f"    from {layers[0]}", f"    to {layers[-1]}")


def reported(result: Report, file: Path) -> Iterator[str]:
    yield f"Wrote {file}"
    yield from _arena(result)
    if result.profile is None:
        yield "No cycles were counted, and the page says why"


def _stack(report: BuildReport) -> str:
    if report.inference_stack_bytes is None:
        return "The stack is the board's allowance: no bound could be read from the code"
    return (
        "The stack is an upper bound, with the test runner and exceptions; "
        f"an inference alone takes at most {report.inference_stack_bytes:,} B"
    )


def _training(cost: TrainingCost | None) -> Iterator[str]:
    if cost is None:
        return
    yield f"It trains {count(cost.parameters, 'parameter')}, in"
    yield from (f"    {layer}" for layer in cost.layers)
    # Training is planned afresh, so it may need less arena than inference.
    yield (
        f"Training adds {cost.state_bytes:,} B of state to inference, and changes the arena by "
        f"{cost.arena_bytes:+,} B and the constants by {cost.constant_bytes:+,} B. "
        f"A checkpoint takes {cost.checkpoint_bytes:,} B"
    )


def _weights_and_slices(name: str, result: GeneratedModel | BuildReport) -> Iterator[str]:
    if full := result.dependence:
        yield (
            f"These weights of {name} leave channels dead, which are dropped. Retrained, it may "
            f"take about {full.constant_bytes:,} B of constants, {full.cycles_ratio:.1f} times the "
            f"cycles and an arena of {full.arena_bytes:,} B. --updatable keeps every channel"
        )
    if result.longest_slice_cycles is not None:
        yield (
            f"The longest slice of {name} takes about {result.longest_slice_cycles:,} cycles, by "
            "estimate. `mcutool profile` counts them"
        )


def packed(result: Packed, file: Path) -> Iterator[str]:
    yield (
        f"Wrote {file}: {result.weights_bytes:,} B of weights for the library {result.library}, "
        f"whose layout is {result.layout_id}"
    )


def generated(result: Generated, folder: Path) -> Iterator[str]:
    paths = {Path(file).name: folder / file for file in reversed(result.files)}
    headers = [str(paths[f"{model.name}.h"]) for model in result.models]
    yield f"Wrote {', '.join(headers)} and {count(len(result.files) - len(headers), 'more file')}"
    yield (
        f"For {result.cpu}: an arena of {result.arena_bytes:,} B, "
        f"{result.state_bytes:,} B of state and {result.constant_bytes:,} B of constants"
    )
    if any(file.startswith("riscv/") for file in result.files):
        yield "A RISC-V chip builds riscv/ instead, whose header gives its own arena size"
    for name in (model.name for model in result.models if model.keeps_state):
        yield (
            f"{name} keeps state from one invoke to the next, until {name}_reset. "
            "If each input stands alone, generate it with --state reset"
        )
    for model in result.models:
        yield from _weights_and_slices(model.name, model)
        if model.weights_bytes:
            yield f"`mcutool pack` makes new weights for {model.name}: {model.weights_bytes:,} B"
    if result.user_functions:
        yield f"Your project must define {', '.join(result.user_functions)}"
    if len(result.models) == 1:
        yield from _training(result.models[0].training)
        yield from _arena(result)
        return
    for model in result.models:
        yield (
            f"  {model.name} uses {model.arena_bytes:,} B of the arena, "
            f"{model.state_bytes:,} B of state and {model.constant_bytes:,} B of constants"
        )
        yield from (f"  {line}" for line in _training(model.training))


def built(report: BuildReport, folder: Path) -> Iterator[str]:
    def usage(memory: str, used: int, size: int, parts: str) -> list[str]:
        return [memory, f"{used:,}", "of", f"{size:,} B", f"{used / size:.0%}", f"({parts})"]

    ram = f"arena {report.arena_bytes:,}, state {report.state_bytes:,}, "
    ram += f"statics {report.static_bytes:,}, stack {report.stack_bytes:,}"
    code = report.flash_bytes - report.constant_bytes
    flash = f"constants {report.constant_bytes:,}, code and test runner {code:,}"
    yield f"Built {report.model} for {report.board} with {report.compiler}"
    yield from columns(
        [
            usage("RAM", report.ram_bytes, report.board_ram_bytes, ram),
            usage("Flash", report.flash_bytes, report.board_flash_bytes, flash),
        ],
        right_aligned=[1, 3, 4],
    )
    yield from _training(report.training)
    yield from _weights_and_slices(report.model, report)
    yield _stack(report)
    yield from _arena(report)
    if report.is_arena_in_slower_ram:
        yield "The arena is in slower RAM, since the board's fastest has no room for it"
    yield f"Wrote {folder / report.image_file}, with its .elf, .bin, .map, sources and report.json"


def flashed(result: Flashed) -> Iterator[str]:
    if result.recovered:
        yield "The chip was locked, so all of it was erased."
    way = (
        f"through its drive {result.drive}, and the image answered"
        if result.drive
        else f"through probe {result.probe}, read them back, and reset the board"
    )
    place = f"{result.address:#010x} on the {result.chip}"
    yield f"Flashed {result.flash_bytes:,} bytes at {place} {way}."
    if result.has_mailbox:
        yield f"Build {result.build_id} answers through the probe."
        yield reset_clock(result.clock_hz)
        return
    yield f"Build {result.build_id}. Serial port: {' or '.join(result.ports) or 'none'}."
