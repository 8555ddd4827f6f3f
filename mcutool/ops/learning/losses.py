"""Losses. Each gives its value, and its gradient with respect to the scores."""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import SoftmaxOptions
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Fixed, Input, Output
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form
from mcutool.ops.registry import operator

_FLOAT = DType.FLOAT32


class Loss(Kernel):
    source = "kernels/learning/loss.h"

    scores: Input
    target: Input
    loss: Output
    gradient: Output

    def deliver(self, context: Context, loss: float, gradient: Array) -> None:
        if not np.isfinite(np.float32(loss)):
            raise KernelError(Status.NOT_FINITE)
        context.write(self.loss, loss)
        context.write(self.gradient, gradient.reshape(self.gradient.shape))


class SquaredError(Loss):
    count: int

    def simulate(self, context: Context) -> None:
        errors = context.read(self.scores).astype(np.float64) - context.read(self.target)
        self.deliver(context, float(np.mean(errors**2)), 2 * errors / self.count)


class CrossEntropy(Loss):
    """Of the softmax of each row, averaged over the rows."""

    rows: int
    classes: int
    beta: float
    has_labels: Fixed[bool]
    """Whether the target is a class's number for each row, and not a probability for each class."""

    def simulate(self, context: Context) -> None:
        wanted = self._probabilities(context.read(self.target))
        logits = context.read(self.scores).astype(np.float64).reshape(wanted.shape)
        logits *= self.beta
        logits -= logits.max(axis=1, keepdims=True)
        logs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        gradient = np.exp(logs) * wanted.sum(axis=1, keepdims=True) - wanted
        self.deliver(context, -np.sum(wanted * logs) / self.rows, gradient * self.beta / self.rows)

    def _probabilities(self, target: Array) -> Array:
        if not np.all((target >= 0) & (target <= (self.classes - 1 if self.has_labels else 1))):
            raise KernelError(Status.BAD_LABEL)
        if self.has_labels:
            return np.asarray(target.reshape(-1, 1) == np.arange(self.classes), np.float64)
        return target.astype(np.float64).reshape(self.rows, self.classes)


def _shapes(layer: Layer) -> list[Shape]:
    return [(1,), layer.input(0).shape]


@operator("SQUARED_ERROR", forms=[Form((_FLOAT, _FLOAT), _FLOAT)], shapes=_shapes, internal=True)
def lower_squared_error(layer: Layer, emit: Emitter) -> None:
    scores, target, loss, gradient = map(emit.view, (*layer.operands, *layer.outputs))
    target = target.reshape(scores.shape)
    emit(
        SquaredError(scores=scores, target=target, loss=loss, gradient=gradient, count=scores.size)
    )


@operator(
    "CROSS_ENTROPY",
    forms=[Form((_FLOAT, (_FLOAT, DType.INT32)), _FLOAT)],
    shapes=_shapes,
    internal=True,
)
def lower_cross_entropy(layer: Layer, emit: Emitter) -> None:
    scores, target, loss, gradient = map(emit.view, (*layer.operands, *layer.outputs))
    emit(
        CrossEntropy(
            scores=scores,
            target=target,
            loss=loss,
            gradient=gradient,
            rows=scores.size // scores.shape[-1],
            classes=scores.shape[-1],
            beta=layer.options_as(SoftmaxOptions).beta,
            has_labels=target.dtype is DType.INT32,
        )
    )
