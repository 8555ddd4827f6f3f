"""Tidies the integers that a graph has already, so that float layers can join them."""

from dataclasses import replace

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.passes.parts import same_meaning, view
from mcutool.transforms.passes.rewrite import Patch, RuleContext
from mcutool.transforms.quantizing.types import IntegerType, selects


def keep_scale_in_clamp(layer: Layer, context: RuleContext) -> Patch | None:
    """PyTorch narrows a range by clamping bare integers, which then get their scale back."""
    if layer.operator != "CAST" or not IntegerType.of(result := layer.output):
        return None
    before = context.producer(layer.input(0), "CAST", "MAXIMUM", "MINIMUM")
    if before is None or before.output.dtype is not result.dtype:
        return None
    source, *bounds = before.operands
    if not bounds:
        return Patch((view(source, result),)) if same_meaning(source, result) else None
    if before.output.quantization or not bounds[0].is_constant:
        return None
    scaled, bound = (replace(t, quantization=result.quantization) for t in before.operands)
    cast = replace(layer, inputs=(source,), outputs=(scaled,))
    return Patch((cast, replace(before, inputs=(scaled, bound), outputs=(result,))))


def with_signed_activations(graph: Graph) -> Graph:
    """int8 holds the same values as uint8, and has tuned kernels.

    Inputs, outputs and the layers that see the bare integers keep uint8, by a QUANTIZE.
    """
    signed: dict[Tensor, Tensor] = {}
    layers: list[Layer] = []

    def twin(tensor: Tensor) -> Tensor:
        found = IntegerType.of(tensor)
        assert found is not None
        return signed.setdefault(tensor, found.signed().tensor(tensor, f"{tensor.name} (int8)"))

    for layer in graph.layers:
        unsigned = [t for t in (*layer.operands, *layer.outputs) if t.dtype is DType.UINT8]
        is_blind = layer.operator in ("QUANTIZE", "DEQUANTIZE") or selects(layer)
        if not (unsigned and is_blind and all(map(IntegerType.of, unsigned))):
            layers.append(layer)
            continue
        for tensor in unsigned:
            if tensor in layer.operands and tensor not in signed and not twin(tensor).is_constant:
                layers.append(Layer("QUANTIZE", (tensor,), (signed[tensor],), None, layer.origins))
        outputs = tuple(twin(t) if t in unsigned else t for t in layer.outputs)
        layers.append(replace(layer.reading(signed), outputs=outputs))
        made = (tensor for tensor in layer.outputs if tensor in unsigned)
        layers += (Layer("QUANTIZE", (signed[t],), (t,), None, layer.origins) for t in made)
    return remove_dead_layers(replace(graph, layers=tuple(layers)))
