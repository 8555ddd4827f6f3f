"""The basic LSTM on int8 or int16, with int8 weights and int16 cells, as in TFLite Micro."""

import math
from collections.abc import Iterable

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.program import Context, Kernel, Struct, View
from mcutool.ir.program.struct import Input, Level, Output, Typed, Updated
from mcutool.ops import fixedpoint
from mcutool.ops.bounds import Bounds
from mcutool.ops.emitter import Emitter
from mcutool.ops.quantization import Range, Scale, scale_and_zero
from mcutool.ops.recurrent.lstm_inputs import GateInputs, LstmInputs, LstmSizes
from mcutool.ops.recurrent.matrix import Matrix
from mcutool.ops.recurrent.state import writable_state
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.sigmoid import Sigmoid

SUM_SCALE = 2.0**-12
"""The scale of the input of a gate's logistic function or tanh."""
GATE_SCALE = 2.0**-15
"""The scale of a gate's output."""
_CELL_EXPONENTS = range(-24, 3)
_INT16 = Range.whole(DType.INT16)


def cell_exponent(inputs: LstmInputs) -> int:
    """The scale of the cell state is two to this power."""
    scale, zero_point = scale_and_zero(inputs.cell)
    exponent = round(math.log2(scale))
    is_power = math.isclose(scale, 2.0**exponent, rel_tol=1e-3)
    if zero_point or not is_power or exponent not in _CELL_EXPONENTS:
        raise UnsupportedLayerError(
            f"its cell state must have no zero point, and a scale that is a power of two "
            f"from 2^{_CELL_EXPONENTS[0]} to 2^{_CELL_EXPONENTS[-1]}"
        )
    return exponent


def cell_range(inputs: LstmInputs) -> Range:
    if not inputs.options.cell_clip > 0:
        return _INT16
    limit = int(min(inputs.options.cell_clip / scale_and_zero(inputs.cell)[0], _INT16.high))
    return Range(low=-limit, high=limit)


def scaled_product(context: Context, matrix: Matrix, vectors: Array) -> Array:
    sums, scale = matrix.times(context, vectors), matrix.scale
    if vectors.dtype == np.int16:
        return fixedpoint.rescale_wide(sums, scale.multiplier, scale.shift)
    return scale.apply(fixedpoint.wrap(sums))


def matrix_overflow(matrices: Iterable[Matrix], vectors: View) -> str | None:
    """How a product with values of the type of `vectors` could wrap, if it could."""
    check = Bounds.wide_overflow if vectors.dtype is DType.INT16 else Bounds.overflow
    bounds = Bounds.of(vectors)
    found = (check(m.sum_bounds(bounds), m.scale.multiplier, m.scale.shift) for m in matrices)
    return next(filter(None, found), None)


class LstmGate(Struct):
    from_input: Matrix
    from_hidden: Matrix

    @classmethod
    def of(cls, emit: Emitter, gate: GateInputs, inputs: LstmInputs) -> "LstmGate":
        wide = inputs.source.dtype is DType.INT16
        return cls(
            from_input=Matrix.of(
                emit, gate.from_input, gate.bias, inputs.source, SUM_SCALE, wide=wide
            ),
            from_hidden=Matrix.of(
                emit, gate.from_hidden, None, inputs.hidden, SUM_SCALE, wide=wide
            ),
        )

    def sums(self, context: Context, inputs: Array, hidden: Array) -> Array:
        """Each product is scaled and saturated by itself, and then their sum is saturated."""
        from_input = _INT16.apply(scaled_product(context, self.from_input, inputs))
        from_hidden = _INT16.apply(scaled_product(context, self.from_hidden, hidden))
        return _INT16.apply(from_input + from_hidden)


class LstmUpdate(Struct):
    """All that follows the gates' sums, which variants share with the portable kernel."""

    gate_curves: Sigmoid
    cell_curves: Sigmoid
    admitted_scale: Scale
    """From the product of two gates to the cell."""
    cell_range: Range
    hidden_scale: Scale
    """From the product of two gates to the hidden state."""
    hidden_zero_point: Level
    hidden_range: Range

    @classmethod
    def of(cls, inputs: LstmInputs) -> "LstmUpdate":
        exponent, (cell_scale, _) = cell_exponent(inputs), scale_and_zero(inputs.cell)
        hidden_scale, hidden_zero_point = scale_and_zero(inputs.hidden)
        return cls(
            gate_curves=Sigmoid(),
            cell_curves=Sigmoid.of(2.0**exponent),
            admitted_scale=Scale.of(GATE_SCALE**2 / cell_scale),
            cell_range=cell_range(inputs),
            hidden_scale=Scale.of(GATE_SCALE**2 / hidden_scale),
            hidden_zero_point=hidden_zero_point,
            hidden_range=Range.whole(inputs.hidden.dtype),
        )

    def apply(self, sums: list[Array], cell: Array) -> tuple[Array, Array]:
        """The new cell and hidden states, from the input, forget, cell and output gates' sums."""
        admit, keep, _, show = map(self.gate_curves.logistic, sums)
        kept = Scale.of(GATE_SCALE).apply(keep * cell)
        admitted = _INT16.apply(self.admitted_scale.apply(admit * self.gate_curves.tanh(sums[2])))
        cell = self.cell_range.apply(kept + admitted)
        shown = self.hidden_scale.apply(show * self.cell_curves.tanh(cell))
        return cell, self.hidden_range.apply(fixedpoint.wrap(shown + self.hidden_zero_point))


class Lstm(Kernel):
    source = "kernels/lstm.h"

    input: Typed[Input]
    output: Output
    hidden: Updated
    cell: Updated
    sizes: LstmSizes
    input_gate: LstmGate
    forget_gate: LstmGate
    cell_gate: LstmGate
    output_gate: LstmGate
    update: LstmUpdate

    @classmethod
    def of(cls, layer: Layer, inputs: LstmInputs, emit: Emitter) -> "Lstm":
        gates = [LstmGate.of(emit, gate, inputs) for gate in inputs.gates]
        return cls(
            input=emit.view(inputs.source),
            output=emit.view(layer.output),
            hidden=writable_state(layer, inputs.hidden, emit),
            cell=writable_state(layer, inputs.cell, emit),
            sizes=inputs.sizes,
            input_gate=gates[0],
            forget_gate=gates[1],
            cell_gate=gates[2],
            output_gate=gates[3],
            update=LstmUpdate.of(inputs),
        )

    @property
    def gates(self) -> tuple[LstmGate, ...]:
        return self.input_gate, self.forget_gate, self.cell_gate, self.output_gate

    def overflow(self) -> str | None:
        matrices = (each for gate in self.gates for each in (gate.from_input, gate.from_hidden))
        return matrix_overflow(matrices, self.input)

    def simulate(self, context: Context) -> None:
        timeline = self.sizes.timeline
        hidden, cell = (timeline.by_batch(context, state) for state in (self.hidden, self.cell))
        outputs = timeline.by_step(context, self.output)
        for step, inputs in enumerate(timeline.by_step(context, self.input)):
            sums = [gate.sums(context, inputs, hidden) for gate in self.gates]
            cell[...], hidden[...] = self.update.apply(sums, cell)
            outputs[step] = hidden
