"""Walks layers in reverse, and applies the rule of each."""

from collections.abc import Mapping, Sequence

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ops.refusal import LayerError, UnsupportedLayerError
from mcutool.support.errors import UnsupportedError
from mcutool.transforms.training.gradients import activations, arithmetic, movement, weighted
from mcutool.transforms.training.gradients.tape import Rule, Tape

RULES: Mapping[str, Rule] = activations.RULES | arithmetic.RULES | movement.RULES | weighted.RULES


def backward(
    layers: Sequence[Layer], seeds: Mapping[Tensor, Tensor], sums: Mapping[Tensor, Tensor]
) -> tuple[Layer, ...]:
    """The layers that add the gradient of each key of `sums` to its value, which is state.

    `seeds` gives the loss's gradient for some outputs of `layers`, in their shapes. The keys of
    `sums` are tensors that `layers` only read. Layers that are not between the two are ignored.
    The result reads the seeds and the tensors of `layers`, so it must run before any update.
    """
    wanted = set(sums)
    for layer in layers:
        if not wanted.isdisjoint(layer.operands):
            wanted.update(layer.outputs)
    tape = Tape(wanted, sums)
    for tensor, seed in seeds.items():
        tape.give(tensor, seed)

    reached, refusals = wanted.intersection(seeds), []
    for layer in reversed(layers):
        if reached.isdisjoint(layer.outputs):
            continue
        reached |= wanted.intersection(layer.operands)
        try:
            _differentiate(layer, tape)
        except LayerError as error:
            refusals.append(f"\n  {layer.label}: {error}")
            # Stand-ins let the walk go on, so that the user hears of every such layer at once.
            tape.gradients.update((tensor, tensor) for tensor in layer.operands)
    if refusals:
        raise UnsupportedError(
            f"Training cannot go back through:{''.join(reversed(refusals))}",
            "Train fewer layers, so that all come after those, or export the model without them.",
        )
    return tuple(tape.layers)


def _differentiate(layer: Layer, tape: Tape) -> None:
    if layer.operator not in RULES:
        raise UnsupportedLayerError("this operator has no gradient")
    for tensor in layer.outputs:
        if tensor.dtype is not DType.FLOAT32:
            raise UnsupportedLayerError(f"{tensor.label} is {tensor.dtype}, which has no gradient")
    if any(tensor in tape.gradients and tensor.size for tensor in layer.outputs):
        tape.begin(layer)
        RULES[layer.operator](layer, tape)
