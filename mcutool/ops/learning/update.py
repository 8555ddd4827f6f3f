"""From the sums of a batch's gradients to new weights."""

import numpy as np

from mcutool.ir.graph import DType, Layer
from mcutool.ir.graph.options import Options
from mcutool.ir.program import Context, Kernel, Label
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Updated
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, maybe
from mcutool.ops.registry import operator

_LARGEST_SUM = 1e18
"""The limit on a gradient sum. Its square is finite, so no weight or moment can overflow."""
# Adam's usual constants, as one minus each decay. Epsilon is that of Keras.
_MEAN_RATE, _SQUARE_RATE, _EPSILON = 0.1, 0.001, 1e-7


class UpdateOptions(Options):
    learning_rate: float = 0.0
    batch: int = 1


class BatchKernel(Kernel):
    source = "kernels/learning/update.h"

    sums: Updated
    count: int
    batch: int


class CountSample(BatchKernel):
    """Jumps unless this step fills the batch. It gives up a batch whose sums are spoilt."""

    pending: Updated
    limit: float
    target: Label

    def simulate(self, context: Context) -> None:
        pending = context.read(self.pending).item() + 1
        context.write(self.pending, 0)
        if not np.all(np.abs(context.read(self.sums)) <= self.limit):
            context.write(self.sums, 0)
            raise KernelError(Status.NOT_FINITE)
        if pending < self.batch:
            context.write(self.pending, pending)
            context.jump = self.target


class Sgd(BatchKernel):
    weights: Updated
    learning_rate: float

    def simulate(self, context: Context) -> None:
        weights = context.read(self.weights)
        weights -= self.learning_rate * context.read(self.sums) / self.batch
        context.write(self.sums, 0)


class Adam(BatchKernel):
    weights: Updated
    moments: Updated
    """The running means of the gradients, and then those of their squares."""
    corrections: Updated
    """For each moment, 1 - decay^updates: what it would be if every gradient had been 1."""
    learning_rate: float
    mean_rate: float = _MEAN_RATE
    square_rate: float = _SQUARE_RATE
    epsilon: float = _EPSILON

    def simulate(self, context: Context) -> None:
        weights, moments, corrections = map(
            context.read, (self.weights, self.moments, self.corrections)
        )
        gradient = context.read(self.sums) / self.batch
        rates = np.array([self.mean_rate, self.square_rate], np.float32)
        corrections += rates * (1 - corrections)
        moments += rates[:, None] * (np.stack([gradient, gradient**2]) - moments)
        mean, square = moments / corrections[:, None]
        weights -= self.learning_rate * mean / (np.sqrt(square) + self.epsilon)
        context.write(self.sums, 0)


_FLOAT = DType.FLOAT32


@operator(
    "UPDATE_WEIGHTS",
    forms=[Form((_FLOAT, _FLOAT, DType.INT32, _FLOAT, maybe(_FLOAT)), ())],
    shapes=lambda _: [],
    internal=True,
)
def lower_update(layer: Layer, emit: Emitter) -> None:
    """All its inputs are state. Without moments, it is SGD."""
    options, end = layer.options_as(UpdateOptions), Label()
    weights, sums, pending, corrections = (emit.view(layer.input(index)) for index in range(4))
    count, batch, rate = weights.size, options.batch, options.learning_rate
    emit(
        CountSample(
            sums=sums, count=count, batch=batch, pending=pending, limit=_LARGEST_SUM, target=end
        )
    )
    if moments := emit.optional_view(layer.optional_input(4)):
        emit(
            Adam(
                sums=sums,
                count=count,
                batch=batch,
                weights=weights,
                moments=moments,
                corrections=corrections,
                learning_rate=rate,
            )
        )
    else:
        emit(Sgd(sums=sums, count=count, batch=batch, weights=weights, learning_rate=rate))
    emit.body.append(end)
