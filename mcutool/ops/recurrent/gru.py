"""Circle's GRU. It keeps nothing between inferences: each starts from its last input."""

from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import Activation, GRUOptions
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import Fixed, Input, Output, Scratch
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference, maybe
from mcutool.ops.recurrent.matrix import FloatMatrix, matrix_shape, require_shape, require_size
from mcutool.ops.recurrent.state import Timeline
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator
from mcutool.ops.unary.floats import logistic


@dataclass(frozen=True)
class Gates:
    """The values inside one step, with a row for each batch."""

    update: Array
    reset: Array
    recurrent: Array
    """The part of the candidate's sum that the reset gate multiplies."""
    candidate: Array

    def next_state(self, hidden: Array) -> Array:
        return np.asarray(self.update * hidden + (1 - self.update) * self.candidate)


class GruCell(Struct):
    """Each matrix stacks the rows of the update gate, the reset gate and the candidate."""

    from_input: FloatMatrix
    from_hidden: FloatMatrix
    features: int
    units: int

    @classmethod
    def of(cls, layer: Layer, emit: Emitter) -> "GruCell":
        return cls(
            from_input=FloatMatrix.of(emit, layer.input(1), layer.optional_input(2)),
            from_hidden=FloatMatrix.of(emit, layer.input(3), layer.optional_input(4)),
            features=layer.input(1).shape[1],
            units=layer.input(3).shape[1],
        )

    def gates(self, context: Context, inputs: Array, hidden: Array) -> Gates:
        new = np.hsplit(self.from_input.times(context, inputs), 3)
        old = np.hsplit(self.from_hidden.times(context, hidden), 3)
        update, reset = logistic(new[0] + old[0]), logistic(new[1] + old[1])
        return Gates(update, reset, old[2], np.tanh(new[2] + reset * old[2]))


class Gru(Kernel):
    source = "kernels/gru.h"

    input: Input
    initial: Input
    output: Output
    previous: Scratch
    """The hidden state of one batch, while the next is written to the output."""
    weight_type: Fixed[DType]
    features: Fixed[int]
    units: Fixed[int]
    """The cell's sizes again, as constants, so that the loops of its products are cut to fit."""
    cell: GruCell
    timeline: Timeline
    keeps_every_step: bool

    def simulate(self, context: Context) -> None:
        hidden, history = self.timeline.by_batch(context, self.initial), []
        for inputs in self.timeline.by_step(context, self.input):
            hidden = self.cell.gates(context, inputs, hidden).next_state(hidden)
            history.append(hidden)
        context.write(self.output, history if self.keeps_every_step else history[-1:])


def _shapes(layer: Layer) -> list[Shape]:
    source, options = layer.input(0), layer.options_as(GRUOptions)
    timeline = Timeline.of(source.shape, time_major=True)
    # Exporters put time first whatever the option says. With a batch, it might mean what it says.
    if timeline.batches != 1 and not options.time_major:
        raise UnsupportedLayerError("without time_major, its input must be [steps, 1, features]")
    _, units = matrix_shape(layer.input(3))
    matrix_shape(layer.input(1))
    require_shape(layer.input(1), 3 * units, source.shape[2])
    require_shape(layer.input(3), 3 * units, units)
    require_size(layer.optional_input(2), 3 * units)
    require_size(layer.optional_input(4), 3 * units)
    require_size(layer.input(5), timeline.batches * units)
    return [(timeline.steps if options.return_sequences else 1, timeline.batches, units)]


def _macs(layer: Layer) -> int:
    steps, batches, _ = layer.input(0).shape
    return steps * batches * (layer.input(1).size + layer.input(3).size)


_FLOAT = DType.FLOAT32


@operator(
    "GRU",
    forms=[
        Form((_FLOAT, *(weights, maybe(_FLOAT)) * 2, _FLOAT), _FLOAT, Reference.FORMULA)
        for weights in (_FLOAT, DType.INT8)
    ],
    shapes=_shapes,
    macs=_macs,
    note="Time is the first axis, and a batch needs time_major. Each inference starts afresh.",
)
def lower_gru(layer: Layer, emit: Emitter) -> None:
    options = layer.options_as(GRUOptions)
    if options.activation not in (Activation.NONE, Activation.TANH):
        raise UnsupportedLayerError(f"the activation {options.activation.name} is not supported")
    source, initial, result = map(emit.view, (layer.input(0), layer.input(5), layer.output))
    if not source.size:
        if result.size:
            emit(Copy.whole(initial, result))
        return
    units = result.shape[2]
    emit(
        Gru(
            input=source,
            initial=initial,
            output=result,
            previous=emit.temporary("previous state", DType.FLOAT32, (units,)),
            weight_type=layer.input(1).dtype,
            features=source.shape[2],
            units=units,
            cell=GruCell.of(layer, emit),
            timeline=Timeline.of(source.shape, time_major=True),
            keeps_every_step=options.return_sequences,
        )
    )
