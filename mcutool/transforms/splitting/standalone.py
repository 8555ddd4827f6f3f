"""Makes parts into models of their own, which need only their tensors' names to be joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcutool.formats.extras import inherit
from mcutool.ir.graph import Graph, Origin, Tensor
from mcutool.ops.forms import STORABLE
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.pipeline import needs_exact_floats
from mcutool.transforms.prepare import all_refusals, prepare_with_findings
from mcutool.transforms.shapes.resolver import Findings
from mcutool.transforms.splitting.cutting import Group, cut_graph
from mcutool.transforms.substitution import rewired, substituted, substitutes_for, unique_names

_ELSEWHERE = "Cut somewhere else: `mcutool inspect` shows what each layer reads and writes."


@dataclass(frozen=True)
class Chain:
    """Parts in the order in which they run. No two tensors that they take or give share a name."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    parts: tuple[Graph, ...]


def chain_of(graph: Graph, groups: Sequence[Group], settings: Settings) -> Chain:
    as_written = replace(settings, passes=False)
    prepared, findings = prepare_with_findings(graph, as_written)
    live = set(remove_dead_layers(graph).layers)
    working = [[number for number in group if graph.layers[number] in live] for group in groups]
    # A layer that takes a computed shape needs it at build time, so its value goes along.
    known = {
        tensor: replace(tensor, shape=findings.shapes[tensor], data=findings.constants[tensor])
        for tensor in _crossing(graph, cut_graph(graph, working))
        if tensor in findings.constants
    }
    graph = replace(graph, layers=tuple(rewired(layer, known, {}) for layer in graph.layers))
    parts = cut_graph(graph, working)
    _check_ports(graph, parts, groups, findings)

    names = unique_names((*graph.inputs, *graph.outputs, *_crossing(graph, parts)))
    final = {tensor: replace(tensor, name=name) for tensor, name in names.items()}
    for tensor in graph.tensors():
        if tensor in findings.shapes:
            final[tensor] = replace(
                final.get(tensor, tensor),
                shape=findings.shapes[tensor],
                open_axes=() if known else tensor.open_axes,
            )
    is_exact = needs_exact_floats(prepared)
    models = (replace(substituted(part, final), exact_floats=is_exact) for part in parts)
    chain = Chain(
        substitutes_for(graph.inputs, final),
        substitutes_for(graph.outputs, final),
        tuple(inherit(part, graph, final) for part in models),
    )
    refused = {refusal.layer.origins for refusal in all_refusals(prepared, findings)}
    static = {final[tensor] for tensor in findings.shapes if tensor in final}
    for part in chain.parts:
        _check_alone(part, refused, static, replace(as_written, shapes={}))
    return chain


def _check_alone(
    part: Graph, refused: set[tuple[Origin, ...]], static: set[Tensor], settings: Settings
) -> None:
    """A part knows less than the whole did about the values that it takes."""
    prepared, findings = prepare_with_findings(part, settings)
    for refusal in all_refusals(prepared, findings):
        if refusal.layer.origins not in refused:
            raise UsageError(
                f"Apart from the layers before it, {refusal.layer.label} could not run: "
                f"{refusal.error}.",
                _ELSEWHERE,
            )
    for tensor in part.outputs:
        if tensor in static and tensor not in findings.shapes:
            raise UsageError(
                f"The size of {tensor.label} would depend on data from another part.", _ELSEWHERE
            )


def _crossing(graph: Graph, parts: Sequence[Graph]) -> list[Tensor]:
    return [tensor for part in parts for tensor in part.inputs if tensor not in graph.inputs]


def _check_ports(
    graph: Graph, parts: Sequence[Graph], groups: Sequence[Group], findings: Findings
) -> None:
    for tensor in _crossing(graph, parts):
        if tensor.dtype not in STORABLE:
            raise UsageError(
                f"{tensor.label} cannot pass between parts: its type is {tensor.dtype}.",
                _ELSEWHERE,
            )
        if tensor not in findings.shapes:
            raise UsageError(
                f"{tensor.label} cannot pass between parts: its size depends on data.", _ELSEWHERE
            )
    for part, group in zip(parts, groups, strict=True):
        if not part.outputs:
            raise UsageError(
                f"The part that ends with {graph.layers[group[-1]].label} would give nothing: "
                "its layers only prepare constants or state, or their results are never used.",
                _ELSEWHERE,
            )
