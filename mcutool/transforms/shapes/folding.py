"""Evaluates layers at build time, with the very kernels that would run them."""

import numpy as np

from mcutool.ir.graph import Array, Graph, Layer
from mcutool.ir.program import Step
from mcutool.ir.program.context import Heap
from mcutool.ir.program.status import KernelError
from mcutool.ops.lowering import Lowering

_SMALL_BYTES = 256


def is_worth_folding(layer: Layer, only_shapes: bool) -> bool:
    """Shape arithmetic always is. Anything else is, unless that would take more flash."""
    if layer.operator == "SHAPE":
        return True
    if layer.has_effects or not all(tensor.is_constant for tensor in layer.operands):
        return False
    scalings = (tensor.quantization for tensor in layer.outputs)
    if layer.operator == "QUANTIZE" and any(each and each.per_channel for each in scalings):
        return True  # Only a constant may have a scale per channel.
    before, after = (sum(t.nbytes for t in side) for side in (layer.operands, layer.outputs))
    if only_shapes:
        return max(before, after) <= _SMALL_BYTES and not any(t.quantization for t in layer.outputs)
    is_bias = layer.operator == "DEQUANTIZE" and layer.outputs[0].rank <= 1
    return is_bias or after <= max(before, _SMALL_BYTES)


def evaluate(layer: Layer) -> list[Array] | None:
    """The layer's outputs, or None if it is refused or fails, which later stages will report."""
    emit, context = Lowering(), Heap()
    emit.graph(Graph("", (), layer.outputs, (layer,)))
    if emit.refusals:
        return None
    try:
        with np.errstate(all="ignore"):
            for step in (item for item in emit.body if isinstance(item, Step)):
                step.kernel.simulate(context)
    except KernelError:
        return None
    return [context.read(emit.view(tensor)) for tensor in layer.outputs]
