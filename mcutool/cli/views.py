"""Lays results out as lines of text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mcutool.cli.terminal import columns, count

if TYPE_CHECKING:
    import mcutool

_PEAK_LAYERS_SHOWN = 3


def _type(tensor: mcutool.TensorInfo) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"


def _span(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:.6g}" if low == high else f"{low:.3g}..{high:.3g}"


def _quantization(tensor: mcutool.TensorInfo) -> str:
    if not tensor.scales:
        return ""
    scales = "scale" if len(tensor.scales) == 1 else f"{len(tensor.scales)} scales"
    return f"{scales} {_span(tensor.scales)}, zero {_span(tensor.zero_points)}"


def _tensor_row(role: str, tensor: mcutool.TensorInfo) -> list[str]:
    if role == "in" and (tensor.is_constant or tensor.is_variable):
        role = "const" if tensor.is_constant else "state"
    return [
        f"    {role}",
        _type(tensor),
        f"{tensor.nbytes:,} B",
        _quantization(tensor),
        tensor.name,
    ]


def _tensor_rows(each: mcutool.LayerInfo | mcutool.Inspection) -> list[list[str]]:
    return [_tensor_row("in", tensor) for tensor in each.inputs] + [
        _tensor_row("out", tensor) for tensor in each.outputs
    ]


def _layers(layers: Sequence[mcutool.LayerInfo]) -> Iterator[str]:
    rows = iter(columns((row for layer in layers for row in _tensor_rows(layer)), [2]))
    for layer in layers:
        costs = [f"{layer.macs:,} MACs"] if layer.macs else []
        costs += [f"{layer.weight_bytes:,} B of weights"] if layer.weight_bytes else []
        yield ""
        yield f"{layer.number:<3} {layer.operator}  {layer.name}" + (
            f"  ({', '.join(costs)})" if costs else ""
        )
        if layer.subnet:
            yield f"    Carries the subnet {layer.subnet}, which --open {layer.number} lists"
        if layer.unsupported:
            yield f"    UNSUPPORTED: {layer.unsupported}"
        yield from (next(rows) for _ in (*layer.inputs, *layer.outputs))


def inspection(model: mcutool.Inspection) -> Iterator[str]:
    yield f"{model.name} ({model.model_format})"
    yield from columns(_tensor_rows(model), [2])
    yield from _layers(model.layers)
    listed = (*model.layers, *(layer for graph in model.nested_graphs for layer in graph.layers))
    closed = {layer.subnet for layer in listed}
    shown = [graph for graph in model.nested_graphs if graph.name not in closed]
    for graph in shown:
        yield from ("", f"Nested graph {graph.name}", *_layers(graph.layers))
    layers = len(model.layers) + sum(len(graph.layers) for graph in shown)
    yield ""
    yield (
        f"Total: {count(layers, 'layer')}, {model.macs:,} MACs, {model.weight_bytes:,} B of weights"
        + (f", {model.unsupported_layers} UNSUPPORTED" if model.unsupported_layers else "")
    )


def _arena(result: mcutool.Generated | mcutool.BuildReport | mcutool.Report) -> Iterator[str]:
    layers = result.peak_layers
    bound = f"The arena's lower bound for this plan is {result.arena_lower_bound:,} B"
    if not layers:
        yield f"{bound}, set by the model's inputs or outputs"
    elif len(layers) <= _PEAK_LAYERS_SHOWN:
        yield from (f"{bound}, set by", *(f"    {layer}" for layer in layers))
    else:
        yield f"{bound}, set by {len(layers)} layers that run together"
        yield from (f"    from {layers[0]}", f"    to {layers[-1]}")


def reported(result: mcutool.Report, file: Path) -> Iterator[str]:
    yield f"Wrote {file}"
    yield from _arena(result)
    if result.profile is None:
        yield "No cycles were counted, and the page says why"


def _stack(report: mcutool.BuildReport) -> str:
    if report.inference_stack_bytes is None:
        return "The stack is the board's allowance: this compiler's code shows no bound"
    return (
        "The stack is an upper bound, with the test runner and exceptions; "
        f"an inference alone takes at most {report.inference_stack_bytes:,} B"
    )


def _training(cost: mcutool.TrainingCost | None) -> Iterator[str]:
    if cost is None:
        return
    yield f"It trains {count(cost.parameters, 'parameter')}, in"
    yield from (f"    {layer}" for layer in cost.layers)
    yield (
        f"Training adds {cost.arena_bytes:,} B of arena, {cost.state_bytes:,} B of state and "
        f"{cost.constant_bytes:,} B of constants to those of inference. "
        f"A checkpoint takes {cost.checkpoint_bytes:,} B"
    )


def generated(result: mcutool.Generated, folder: Path) -> Iterator[str]:
    paths = {Path(file).name: folder / file for file in result.files}
    headers = [str(paths[f"{model.name}.h"]) for model in result.models]
    yield f"Wrote {', '.join(headers)} and {count(len(result.files) - len(headers), 'more file')}"
    yield (
        f"For {result.cpu}: an arena of {result.arena_bytes:,} B, "
        f"{result.state_bytes:,} B of state and {result.constant_bytes:,} B of constants"
    )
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


def built(report: mcutool.BuildReport, folder: Path) -> Iterator[str]:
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
    yield _stack(report)
    yield from _arena(report)
    yield f"Wrote {folder / 'firmware.hex'}, with its .elf, .bin, .map, sources and report.json"


def flashed(result: mcutool.Flashed) -> Iterator[str]:
    if result.recovered:
        yield "The chip was locked, so all of it was erased."
    yield (
        f"Flashed {result.flash_bytes:,} bytes at {result.address:#010x} on the {result.chip} "
        f"through probe {result.probe}, read them back, and reset the board."
    )
    yield f"Build {result.build_id}. Serial port: {' or '.join(result.ports) or 'none'}."


def boards(listed: Sequence[mcutool.BoardInfo]) -> Iterator[str]:
    rows = (
        [b.name, b.cpu, f"{b.flash_bytes // 1024} KB", f"{b.ram_bytes // 1024} KB", b.description]
        for b in listed
    )
    yield from columns([["Board", "CPU", "Flash", "RAM", ""], *rows], right_aligned=[2, 3])
    yield from ("", "None has yet run on silicon. Each was checked against:")
    yield from columns(["", b.name, b.checked] for b in listed)
    yield from ("", "--board also takes a folder with your own board.toml.")


def operators(listed: Sequence[mcutool.OperatorInfo]) -> Iterator[str]:
    for operator in listed:
        yield f"{operator.name}  {operator.note}".rstrip()
        yield from columns(["", f.reference, f.tolerance, f.types] for f in operator.forms)


def operator_table(listed: Sequence[mcutool.OperatorInfo]) -> Iterator[str]:
    """Markdown, with a row for each operator and reference."""
    yield from ("| Operator | Types | Reference | Tolerance | Note |", "|---|---|---|---|---|")
    for operator in listed:
        rows: dict[str, list[mcutool.OperatorForm]] = {}
        for form in operator.forms:
            rows.setdefault(form.reference, []).append(form)
        for index, (reference, forms) in enumerate(rows.items()):
            name, note = (operator.name, operator.note) if index == 0 else ("", "")
            types = "<br>".join(f"`{form.types}`" for form in forms)
            tolerances = "<br>".join(form.tolerance for form in forms)
            yield f"| {name} | {types} | {reference} | {tolerances} | {note} |"
