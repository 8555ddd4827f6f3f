"""Lays out what `inspect` found."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.ir.graph import short_name
from mcutool.reports.text.layout import columns, count

if TYPE_CHECKING:
    from mcutool.ir.graph.info import TensorInfo
    from mcutool.reports.inspection import Inspection, LayerInfo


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
