"""A model layer by layer, whether or not mcutool can run it."""

import functools
import math
from dataclasses import asdict, dataclass, field, replace

from mcutool.ir.graph import Graph, Layer, Origin, Tensor
from mcutool.ir.graph.info import TensorInfo, tensor_info
from mcutool.ir.graph.size import constant_bytes, weight_bytes
from mcutool.ir.graph.squash import inline_subnets, subnet_of
from mcutool.ops.registry import find_operator, operator_for
from mcutool.options.settings import Settings
from mcutool.support import limits
from mcutool.support.documents import json_document
from mcutool.transforms.prepare import all_refusals, prepare_with_findings
from mcutool.transforms.shapes.folding import inferred_shapes

_JSON_FORMAT = 1


@dataclass(frozen=True)
class LayerInfo:
    """A layer as the model file has it."""

    number: int
    name: str
    operator: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    weight_bytes: int
    macs: int
    """Multiply-accumulates in one run of the layer, counting those on padding."""
    unsupported: str | None
    """Why mcutool cannot run the layer, if it cannot."""
    subnet: str | None
    """If it is squashed, the nested graph that it carries. Its weights and MACs are that one's."""


@dataclass(frozen=True)
class GraphInfo:
    """A graph that the model's IF, WHILE or CALL_ONCE layers run, or a squashed one carries."""

    name: str
    layers: tuple[LayerInfo, ...]


@dataclass(frozen=True)
class Inspection:
    """What `inspect` finds."""

    model: str
    model_format: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    layers: tuple[LayerInfo, ...] = field(repr=False)
    """Those of the main graph, in execution order."""
    nested_graphs: tuple[GraphInfo, ...] = field(repr=False)
    weight_bytes: int
    """Each constant counts once, however many layers share it."""
    macs: int
    """Each layer counts once, however often a loop runs it."""
    unsupported_layers: int
    signatures: tuple[str, ...] = ()
    """The file's entry points."""
    signature: str | None = None
    """The one whose layers these are."""

    def to_json(self) -> str:
        def finite(pairs: list[tuple[str, object]]) -> dict[str, object]:
            return {key: _without_nan(value) if key == "scales" else value for key, value in pairs}

        return json_document(_JSON_FORMAT, asdict(self, dict_factory=finite))


def _without_nan(scales: object) -> list[float | None]:
    """In this format, a scale that is not finite is null."""
    assert isinstance(scales, tuple)
    return [scale if math.isfinite(scale) else None for scale in scales]


def inspect_graph(
    graph: Graph, settings: Settings, name: str = "", model_format: str = ""
) -> Inspection:
    # The optional passes read weights, so they run only if a layer might need them.
    prepared, findings = prepare_with_findings(graph, replace(settings, passes=False))
    refusals = all_refusals(prepared, findings)
    may_read = settings.passes and weight_bytes(graph) <= limits.WEIGHT_BYTES.most
    if may_read and any(find_operator(refusal.layer) for refusal in refusals):
        refusals = all_refusals(*prepare_with_findings(graph, settings))
    reasons = {origin: str(each.error) for each in refusals for origin in each.layer.origins}

    def final(tensor: Tensor) -> Tensor:
        shape = findings.shapes.get(tensor, tensor.shape)
        return tensor if shape == tensor.shape else replace(tensor, shape=shape)

    def describe(layer: Layer) -> LayerInfo:
        shaped = replace(
            layer,
            inputs=tuple(tensor and final(tensor) for tensor in layer.inputs),
            outputs=tuple(map(final, layer.outputs)),
        )
        info = _layer_info(shaped, reasons.get(layer.origins[0]))
        if carried := subnet_of(layer):
            inside = contents(carried)
            problems = (f"{o}: {each.unsupported}" for o, each in inside if each.unsupported)
            return replace(
                info,
                weight_bytes=weight_bytes(inline_subnets(carried)),
                macs=sum(each.macs for _, each in inside),
                unsupported=next(problems, None),
                subnet=carried.name,
            )
        return info

    def contents(whole: Graph) -> list[tuple[Origin, LayerInfo]]:
        """All the layers that do work of their own, which a squashed one does not."""
        layers = (layer for each in whole.walk() for layer in each.layers)
        return [(each.origins[0], described(each)) for each in layers if not subnet_of(each)]

    described = functools.cache(describe)
    main, *nested = (GraphInfo(g.name, tuple(map(described, g.layers))) for g in graph.walk())
    layers = [info for _, info in contents(graph)]
    return Inspection(
        model=name,
        model_format=model_format,
        inputs=tuple(tensor_info(final(tensor)) for tensor in graph.inputs),
        outputs=tuple(tensor_info(final(tensor)) for tensor in graph.outputs),
        layers=main.layers,
        nested_graphs=tuple(nested),
        weight_bytes=weight_bytes(inline_subnets(graph)),
        macs=sum(layer.macs for layer in layers),
        unsupported_layers=sum(layer.unsupported is not None for layer in layers),
        signatures=tuple(each.name for each in graph.signatures),
        signature=next((each.name for each in graph.signatures if each.graph is None), None),
    )


def _layer_info(layer: Layer, unsupported: str | None) -> LayerInfo:
    return LayerInfo(
        number=layer.origins[0].number,
        name=layer.display_name,
        operator=layer.kind,
        inputs=tuple(map(tensor_info, layer.operands)),
        outputs=tuple(map(tensor_info, layer.outputs)),
        weight_bytes=constant_bytes(layer.operands),
        macs=operator_for(layer).macs(layer) if inferred_shapes(layer) else 0,
        unsupported=unsupported,
        subnet=None,
    )


def macs_by_layer(graph: Graph, settings: Settings) -> list[int]:
    """For each layer of the main graph, its MACs and, once, those of the graphs that it runs."""
    found = inspect_graph(graph, settings)
    lists = found.layers, *(nested.layers for nested in found.nested_graphs)
    listed = dict(zip(graph.walk(), lists, strict=True))
    totals = []
    for layer, own in zip(graph.layers, found.layers, strict=True):
        inside = {nested for subgraph in layer.subgraphs for nested in subgraph.walk()}
        layers = own, *(each for nested in inside for each in listed[nested])
        totals.append(sum(each.macs for each in layers if each.subnet is None))
    return totals
