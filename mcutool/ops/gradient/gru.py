"""The gradients of a GRU, back through time.

The kernel runs the layer again for its states, and works out each step's gates from those. So the
forward pass keeps nothing for it, and it needs one float for each unit and step.
"""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import Input, OptionalUpdated, Scratch
from mcutool.ops.emitter import Emitter
from mcutool.ops.gradient.totals import TotalsOptions, add_to, gradient_operator, open_totals
from mcutool.ops.recurrent.gru import GruCell
from mcutool.ops.recurrent.state import Timeline
from mcutool.ops.refusal import UnsupportedLayerError


class MatrixTotals(Struct):
    weights: OptionalUpdated
    bias: OptionalUpdated

    def add(self, context: Context, slopes: Array, vectors: Array) -> None:
        """From the matrix's products with `vectors`, whose gradients are `slopes`."""
        if self.weights is not None:
            add_to(context, self.weights, np.tensordot(slopes, vectors, ((0, 1), (0, 1))))
        if self.bias is not None:
            add_to(context, self.bias, slopes.sum(axis=(0, 1)))


class GruGradient(Kernel):
    source = "kernels/gradient/gru.h"

    gradient: Input
    input: Input
    initial: Input
    cell: GruCell
    timeline: Timeline
    keeps_every_step: bool
    input_total: OptionalUpdated
    initial_total: OptionalUpdated
    from_input: MatrixTotals
    from_hidden: MatrixTotals
    states: Scratch
    """One batch's hidden state before each time step."""
    carried: Scratch
    """The gradients of the states on both sides of a step."""

    def simulate(self, context: Context) -> None:
        cell, inputs = self.cell, self.timeline.by_step(context, self.input)
        states, gates = [self.timeline.by_batch(context, self.initial)], []
        for now in inputs:
            gates.append(cell.gates(context, now, states[-1]))
            states.append(gates[-1].next_state(states[-1]))

        given = np.zeros((len(inputs), *states[0].shape))
        given[0 if self.keeps_every_step else -1 :] = context.read(self.gradient)
        new, old = np.zeros((2, len(inputs), self.timeline.batches, 3 * cell.units))
        carried = np.zeros(given[0].shape)
        recurrent_weights = cell.from_hidden.real_weights(context)
        for step, at in reversed(list(enumerate(gates))):
            state = carried + given[step]
            update = state * (states[step] - at.candidate) * at.update * (1 - at.update)
            candidate = state * (1 - at.update) * (1 - at.candidate**2)
            reset = candidate * at.recurrent * at.reset * (1 - at.reset)
            new[step] = np.hstack([update, reset, candidate])
            old[step] = np.hstack([update, reset, candidate * at.reset])
            carried = state * at.update + old[step] @ recurrent_weights

        self.from_input.add(context, new, inputs)
        self.from_hidden.add(context, old, np.array(states[:-1]))
        if self.input_total is not None:
            add_to(context, self.input_total, new @ cell.from_input.real_weights(context))
        if self.initial_total is not None:
            add_to(context, self.initial_total, carried)


class GruGradientOptions(TotalsOptions):
    wanted: tuple[int, ...] = ()
    """For each total, which of the GRU's inputs it is the gradient of."""
    return_sequences: bool = False


@gradient_operator("GRU_GRADIENT")
def lower_gru_gradient(layer: Layer, emit: Emitter) -> None:
    """Inputs: the GRU's six, and its output's gradient."""
    options, cell = layer.options_as(GruGradientOptions), GruCell.of(layer, emit)
    totals = dict(zip(options.wanted, open_totals(layer, emit), strict=True))
    timeline = Timeline.of(layer.input(0).shape, time_major=True)
    if not timeline.steps:
        raise UnsupportedLayerError("a GRU with no steps has no gradient")
    emit(
        GruGradient(
            gradient=emit.view(layer.input(6)),
            input=emit.view(layer.input(0)),
            initial=emit.view(layer.input(5)),
            cell=cell,
            timeline=timeline,
            keeps_every_step=options.return_sequences,
            input_total=totals.get(0),
            from_input=MatrixTotals(weights=totals.get(1), bias=totals.get(2)),
            from_hidden=MatrixTotals(weights=totals.get(3), bias=totals.get(4)),
            initial_total=totals.get(5),
            states=emit.temporary("states", DType.FLOAT32, (timeline.steps, cell.units)),
            carried=emit.temporary("carried", DType.FLOAT32, (2, cell.units)),
        )
    )
