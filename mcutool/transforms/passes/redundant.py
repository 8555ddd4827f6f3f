"""Rules for layers that change nothing, or that repeat another.

Such a layer becomes a reshape, which costs nothing, and its readers then look past that.
"""

from collections.abc import Hashable
from dataclasses import replace

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, Activation
from mcutool.transforms.passes.parts import VIEWS, behind_view, same_meaning, view
from mcutool.transforms.passes.rewrite import Patch, RuleContext, rewrite

_COPIES_IF_SIZE_IS_KEPT = (
    *("BROADCAST_TO", "CAST", "CONCATENATION", "MIRROR_PAD", "PACK", "PAD", "PADV2"),
    *("QUANTIZE", "SLICE", "STRIDED_SLICE", "TILE", "UNPACK"),
)
_LARGEST_COMPARED = 256
"""Constants of more bytes are the same only if they are one tensor, so weights are not read."""


def copy_to_view(layer: Layer, context: RuleContext) -> Patch | None:
    if layer.operator not in _COPIES_IF_SIZE_IS_KEPT or len(layer.outputs) != 1:
        return None
    source, *arguments = layer.operands
    if (
        source.size != layer.output.size
        or not same_meaning(source, layer.output)
        or not all(argument.is_constant for argument in arguments)
        or layer.options_as(ActivatedOptions).activation is not Activation.NONE
        or (layer.operator == "STRIDED_SLICE" and arguments[-1].values().min() < 0)
    ):
        return None
    return Patch((view(source, layer.output),))


def join_views(layer: Layer, context: RuleContext) -> Patch | None:
    if layer.operator not in VIEWS:
        return None
    source = behind_view(context, layer.input(0))
    return None if source is layer.input(0) else Patch((view(source, layer.output),))


def skip_idle_views(layer: Layer, context: RuleContext) -> Patch | None:
    def original(tensor: Tensor) -> Tensor:
        source = behind_view(context, tensor)
        return source if source.shape == tensor.shape else tensor

    inputs = tuple(tensor and original(tensor) for tensor in layer.inputs)
    return None if inputs == layer.inputs else Patch((replace(layer, inputs=inputs),))


def merge_duplicates(graph: Graph) -> Graph:
    firsts: dict[Hashable, Layer] = {}

    def reuse_first(layer: Layer, context: RuleContext) -> Patch | None:
        if layer.operator in VIEWS and layer.input(0).shape == layer.output.shape:
            return None
        first = firsts.setdefault(_signature(layer), layer)
        return None if first is layer else Patch(tuple(map(view, first.outputs, layer.outputs)))

    return rewrite(graph, (skip_idle_views, reuse_first))


def _signature(layer: Layer) -> Hashable:
    """A key that is equal for layers that compute the same value."""

    def kind(tensor: Tensor) -> Hashable:
        return tensor.dtype, tensor.shape, tensor.quantization

    def value(tensor: Tensor | None) -> Hashable:
        if tensor is None or tensor.data is None or tensor.nbytes > _LARGEST_COMPARED:
            return tensor
        return kind(tensor), tensor.data.tobytes()

    results = map(kind, (*layer.outputs, *layer.intermediates))
    return layer.operator, layer.options, tuple(map(value, layer.inputs)), tuple(results)
