"""Describes a model layer by layer, whether or not mcutool can run it."""

import contextlib
import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from mcutool.api.model import Model, StrPath, TensorInfo, as_model, graph_of, tensor_info
from mcutool.graph import Graph, Layer, Tensor
from mcutool.lowering import find_refusals
from mcutool.ops.refusal import LayerError
from mcutool.ops.registry import operator_for
from mcutool.passes.pipeline import run_passes

_JSON_FORMAT = 1


@dataclass(frozen=True)
class LayerInfo:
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


@dataclass(frozen=True)
class GraphInfo:
    """A graph that the model's IF, WHILE or CALL_ONCE layers run."""

    name: str
    layers: tuple[LayerInfo, ...]


@dataclass(frozen=True)
class Inspection:
    name: str
    model_format: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    layers: tuple[LayerInfo, ...]
    """Those of the main graph, in execution order."""
    nested_graphs: tuple[GraphInfo, ...]
    weight_bytes: int
    """Each constant counts once, however many layers share it."""
    macs: int
    """Each layer counts once, however often a loop runs it."""
    unsupported_layers: int

    def to_json(self) -> str:
        def finite(pairs: list[tuple[str, object]]) -> dict[str, object]:
            return {key: _without_nan(value) if key == "scales" else value for key, value in pairs}

        return json.dumps({"format": _JSON_FORMAT, **asdict(self, dict_factory=finite)}, indent=2)


def _without_nan(scales: object) -> list[float | None]:
    """JSON cannot say NaN or infinity."""
    assert isinstance(scales, tuple)
    return [scale if math.isfinite(scale) else None for scale in scales]


def inspect(model: Model | StrPath) -> Inspection:
    """Lists the layers as the file has them. No weights are read."""
    model = as_model(model)
    graph = graph_of(model)
    reasons = {
        origin: str(refusal.error)
        for refusal in find_refusals(run_passes(graph))
        for origin in refusal.layer.origins
    }

    def describe(each: Graph) -> GraphInfo:
        layers = (_layer_info(layer, reasons.get(layer.origins[0])) for layer in each.layers)
        return GraphInfo(each.name, tuple(layers))

    main, *nested = graphs = [describe(each) for each in graph.walk()]
    layers = [layer for each in graphs for layer in each.layers]
    return Inspection(
        name=model.name,
        model_format=model.format,
        inputs=model.inputs,
        outputs=model.outputs,
        layers=main.layers,
        nested_graphs=tuple(nested),
        weight_bytes=_constant_bytes(t for each in graph.walk() for t in each.tensors()),
        macs=sum(layer.macs for layer in layers),
        unsupported_layers=sum(layer.unsupported is not None for layer in layers),
    )


def _constant_bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in set(tensors) if tensor.is_constant)


def _layer_info(layer: Layer, unsupported: str | None) -> LayerInfo:
    macs = 0
    with contextlib.suppress(LayerError):
        macs = operator_for(layer).macs(layer)
    return LayerInfo(
        number=layer.origins[0].number,
        name=layer.name,
        operator=layer.kind,
        inputs=tuple(map(tensor_info, layer.operands)),
        outputs=tuple(map(tensor_info, layer.outputs)),
        weight_bytes=_constant_bytes(layer.operands),
        macs=macs,
        unsupported=unsupported,
    )
