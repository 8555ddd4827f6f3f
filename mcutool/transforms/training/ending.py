"""The end of a model in training: where the loss looks, and how the output gets its type back."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import ReducerOptions, ReshapeOptions, SoftmaxOptions
from mcutool.ir.graph.tensor import constant
from mcutool.ops.graph_builder import GraphBuilder
from mcutool.ops.quantization import scale_and_zero
from mcutool.options.training import Training
from mcutool.support.errors import UsageError
from mcutool.transforms.passes.parts import VIEWS
from mcutool.transforms.training.lifting import Lifted

_NORMALIZERS = ("SOFTMAX", "LOG_SOFTMAX")

_log = logging.getLogger("mcutool")


@dataclass(frozen=True)
class Scores:
    """What the loss compares with a target."""

    tensor: Tensor
    beta: float = 1.0
    are_output: bool = True
    """False where they are the input of a final softmax."""


def scores_of(lifted: Lifted, training: Training) -> Scores:
    """Cross-entropy takes the place of a final softmax, whose probabilities may round to zero."""
    if training.loss == "mse":
        return Scores(lifted.output)
    makers = {tensor: layer for layer in lifted.head for tensor in layer.outputs}
    last = makers[lifted.output]
    while last.operator in VIEWS and last.input(0) in makers:
        last = makers[last.input(0)]
    scores = Scores(lifted.output)
    if last.operator in _NORMALIZERS:
        beta = last.options_as(SoftmaxOptions).beta if last.operator == "SOFTMAX" else 1.0
        scores = Scores(last.input(0), beta, are_output=False)
    if scores.tensor.shape[-1:] in ((), (1,)):
        raise UsageError(
            f"Cross-entropy needs two classes or more on the last axis, "
            f"and {last.label} gives {list(scores.tensor.shape)}.",
            "Use --loss mse.",
        )
    return scores


def restoring_layers(lifted: Lifted, output: Tensor, scores: Scores, loss: str) -> list[Layer]:
    """From the head's float result to the model's own output, with its type and its scale."""
    if output is lifted.output:
        return []
    if output.dtype is DType.FLOAT32:  # The model ended in a DEQUANTIZE, whose name users know.
        same = ReshapeOptions(new_shape=output.shape)
        return [Layer("RESHAPE", (lifted.output,), (output,), same, lifted.head[-1].origins)]
    builder, result = GraphBuilder(lifted.head[-1].origins), lifted.output
    scale, zero = scale_and_zero(output)
    low, high = (scale * (limit - zero) for limit in output.dtype.limits)
    if scores.are_output and loss == "cross-entropy":
        result = _within_range(builder, result, low + scale, high)
    elif not _is_bounded(lifted.head):
        _log.warning(
            f"The output {output.name!r} stays {output.dtype}, which holds "
            f"{low:.4g} to {high:.4g}. Values that are trained beyond that are clipped."
        )
    builder.append(Layer("QUANTIZE", (result,), (output,), origins=builder.origins))
    return builder.layers


def _is_bounded(head: Sequence[Layer]) -> bool:
    """Whether the output's range is the same whatever the weights."""
    last = next(layer for layer in reversed(head) if layer.operator not in VIEWS)
    return last.operator in (*_NORMALIZERS, "LOGISTIC", "TANH")


def _within_range(builder: GraphBuilder, logits: Tensor, low: float, high: float) -> Tensor:
    """Training lets logits outgrow the old scale, where the best would be clipped into a tie.

    So a row moves as a whole until its largest fits, which changes no probability.
    """

    def named(name: str) -> Tensor:
        return replace(logits, name=name)

    axis, options = constant([logits.rank - 1]), ReducerOptions(keep_dims=True)
    largest = builder.apply("REDUCE_MAX", logits, axis, options=options, like=named("largest"))
    held = builder.apply("MINIMUM", largest, constant([high], DType.FLOAT32), like=named("capped"))
    held = builder.apply("MAXIMUM", held, constant([low], DType.FLOAT32), like=named("clamped"))
    excess = builder.apply("SUB", largest, held, like=named("excess"))
    return builder.apply("SUB", logits, excess, like=named("logits in range"))
