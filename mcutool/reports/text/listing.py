"""Lays out what `inspect`, `boards`, `ops` and `doctor` found."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import columns, count

if TYPE_CHECKING:
    from mcutool.device.checkup.diagnosis import Diagnosis
    from mcutool.device.checkup.finding import Finding
    from mcutool.ir.graph.info import TensorInfo
    from mcutool.reports.catalog import BoardInfo, OperatorForm, OperatorInfo
    from mcutool.reports.inspection import Inspection, LayerInfo

_INDENT = " " * 6


def _type(tensor: TensorInfo) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"


def _span(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:.6g}" if low == high else f"{low:.3g}..{high:.3g}"


def _quantization(tensor: TensorInfo) -> str:
    if not tensor.scales:
        return ""
    scales = "scale" if len(tensor.scales) == 1 else f"{len(tensor.scales)} scales"
    return f"{scales} {_span(tensor.scales)}, zero {_span(tensor.zero_points)}"


def _tensor_row(role: str, tensor: TensorInfo, name: str) -> list[str]:
    if role == "in" and (tensor.is_constant or tensor.is_variable):
        role = "const" if tensor.is_constant else "state"
    return [
        f"    {role}",
        _type(tensor),
        f"{tensor.nbytes:,} B",
        _quantization(tensor),
        name,
    ]


def _tensor_rows(
    each: LayerInfo | Inspection, shown: Callable[[str], str] = str
) -> list[list[str]]:
    """A model's own inputs and outputs keep their full names, which options take."""
    sides = ("in", each.inputs), ("out", each.outputs)
    return [_tensor_row(role, t, shown(t.name)) for role, side in sides for t in side]


def _layers(layers: Sequence[LayerInfo]) -> Iterator[str]:
    rows = iter(columns((row for layer in layers for row in _tensor_rows(layer, short_name)), [2]))
    for layer in layers:
        costs = [f"{layer.macs:,} MACs"] if layer.macs else []
        costs += [f"{layer.weight_bytes:,} B of weights"] if layer.weight_bytes else []
        yield ""
        yield f"{layer.number:<3} {layer.operator}  {short_name(layer.name)}" + (
            f"  ({', '.join(costs)})" if costs else ""
        )
        if layer.subnet:
            yield f"    Carries the subnet {layer.subnet}, which --open {layer.number} lists"
        if layer.unsupported:
            yield f"    UNSUPPORTED: {layer.unsupported}"
        yield from (next(rows) for _ in (*layer.inputs, *layer.outputs))


def listing(result: Inspection) -> Iterator[str]:
    yield f"{result.model} ({result.model_format})"
    if len(result.signatures) > 1:
        yield f"Signatures: {', '.join(result.signatures)}"
        yield f"This lists {result.signature}, and --signature NAME chooses another"
    yield from columns(_tensor_rows(result), [2])
    yield from _layers(result.layers)
    listed = (*result.layers, *(layer for graph in result.nested_graphs for layer in graph.layers))
    closed = {layer.subnet for layer in listed}
    shown = [graph for graph in result.nested_graphs if graph.name not in closed]
    for graph in shown:
        yield from ("", f"Nested graph {graph.name}", *_layers(graph.layers))
    layers = len(result.layers) + sum(len(graph.layers) for graph in shown)
    yield ""
    totals = [count(layers, "layer"), f"{result.macs:,} MACs"]
    totals.append(f"{result.weight_bytes:,} B of weights")
    if result.unsupported_layers:
        totals.append(f"{result.unsupported_layers} UNSUPPORTED")
    yield f"Total: {', '.join(totals)}"


def boards(listed: Sequence[BoardInfo]) -> Iterator[str]:
    rows = (
        [b.name, b.cpu, f"{b.flash_bytes // 1024} KB", f"{b.ram_bytes // 1024} KB", b.description]
        for b in listed
    )
    yield from columns([["Board", "CPU", "Flash", "RAM", ""], *rows], right_aligned=[2, 3])
    yield from ("", "None has yet run on silicon. Each was checked against:")
    yield from columns(["", b.name, b.checked] for b in listed)
    yield from ("", "--board also takes a folder with your own board.toml.")


def operators(listed: Sequence[OperatorInfo]) -> Iterator[str]:
    for operator in listed:
        yield f"{operator.name}  {operator.note}".rstrip()
        yield from columns(["", f.reference, f.tolerance, f.types] for f in operator.forms)


def operator_table(listed: Sequence[OperatorInfo]) -> Iterator[str]:
    """Markdown, with a row for each operator and reference."""
    yield from ("| Operator | Types | Reference | Tolerance | Note |", "|---|---|---|---|---|")
    for operator in listed:
        rows: dict[str, list[OperatorForm]] = {}
        for form in operator.forms:
            rows.setdefault(form.reference, []).append(form)
        for index, (reference, forms) in enumerate(rows.items()):
            name, note = (operator.name, operator.note) if index == 0 else ("", "")
            types = "<br>".join(f"`{form.types}`" for form in forms)
            tolerances = "<br>".join(form.tolerance for form in forms)
            yield f"| {name} | {types} | {reference} | {tolerances} | {note} |"


def diagnosis(result: Diagnosis) -> Iterator[str]:
    yield from _section("Compilers", result.compilers)
    yield from _section("Emulators", result.emulators)
    yield from _section("Debug probes", result.probes)
    yield from _section("Serial ports", result.ports)


def _section(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    yield title
    rows = columns(["", each.status, each.name, each.detail] for each in findings)
    for row, finding in zip(rows, findings, strict=True):
        yield row
        if finding.boards:
            lead = "For" if finding.status == "ok" else "Needed for"
            yield f"{_INDENT}{lead} {', '.join(finding.boards)}"
        yield from (_INDENT + line for line in finding.remedy.splitlines())
