"""The LSTM on int8 or int16, with int8 weights and int16 cells."""

import math
from dataclasses import dataclass

import numpy as np

from mcutool.graph import Array, DType, Layer
from mcutool.graph.options import Activation
from mcutool.ops import fixedpoint
from mcutool.ops.bounds import Bounds
from mcutool.ops.emitter import Emitter
from mcutool.ops.quantization import Range, Scale, require_same_quantization, scale_and_zero
from mcutool.ops.recurrent.lstm_inputs import GateInputs, LstmInputs, LstmSizes
from mcutool.ops.recurrent.matrix import Matrix
from mcutool.ops.recurrent.state import writable_state
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.sigmoid import Sigmoid
from mcutool.program import Kernel, Machine, Struct
from mcutool.program.struct import Input, Output, Typed, Updated

_SUM_SCALE = 2.0**-12
"""Of what enters a gate's logistic function or tanh."""
_GATE_SCALE = 2.0**-15
"""Of what leaves it."""
_CELL_EXPONENTS = range(-24, 3)
_INT16 = Range.whole(DType.INT16)


@dataclass(frozen=True, eq=False, kw_only=True)
class LstmGate(Struct):
    from_input: Matrix
    from_hidden: Matrix

    @classmethod
    def of(cls, emit: Emitter, gate: GateInputs, inputs: LstmInputs) -> "LstmGate":
        wide = inputs.source.dtype is DType.INT16
        return cls(
            from_input=Matrix.of(
                emit, gate.from_input, gate.bias, inputs.source, _SUM_SCALE, wide=wide
            ),
            from_hidden=Matrix.of(
                emit, gate.from_hidden, None, inputs.hidden, _SUM_SCALE, wide=wide
            ),
        )

    def sums(self, machine: Machine, inputs: Array, hidden: Array) -> Array:
        """Each product is scaled and saturated by itself, and then their sum is saturated."""

        def part(matrix: Matrix, vectors: Array) -> Array:
            sums, scale = matrix.times(machine, vectors), matrix.scale
            if vectors.dtype == np.int16:
                return _INT16.apply(fixedpoint.rescale_wide(sums, scale.multiplier, scale.shift))
            return _INT16.apply(scale.apply(fixedpoint.wrap(sums)))

        return _INT16.apply(part(self.from_input, inputs) + part(self.from_hidden, hidden))


@dataclass(frozen=True, eq=False, kw_only=True)
class LstmUpdate(Struct):
    """All that follows the gates' sums, which variants share with the portable kernel."""

    gate_curves: Sigmoid
    cell_curves: Sigmoid
    admitted_scale: Scale
    """From the product of two gates to the cell."""
    cell_range: Range
    hidden_scale: Scale
    """From the product of two gates to the hidden state."""
    hidden_zero_point: int
    hidden_range: Range

    @classmethod
    def of(cls, inputs: LstmInputs) -> "LstmUpdate":
        cell_scale, cell_zero_point = scale_and_zero(inputs.cell)
        hidden_scale, hidden_zero_point = scale_and_zero(inputs.hidden)
        exponent = round(math.log2(cell_scale))
        is_power = math.isclose(cell_scale, 2.0**exponent, rel_tol=1e-3)
        if cell_zero_point or not is_power or exponent not in _CELL_EXPONENTS:
            raise UnsupportedLayerError(
                f"its cell state must have no zero point, and a scale that is a power of two "
                f"from 2^{_CELL_EXPONENTS[0]} to 2^{_CELL_EXPONENTS[-1]}"
            )
        cell_range = _INT16
        if inputs.options.cell_clip > 0:
            limit = int(min(inputs.options.cell_clip / cell_scale, _INT16.high))
            cell_range = Range(low=-limit, high=limit)
        return cls(
            gate_curves=Sigmoid(),
            cell_curves=Sigmoid.of(2.0**exponent),
            admitted_scale=Scale.of(_GATE_SCALE**2 / cell_scale),
            cell_range=cell_range,
            hidden_scale=Scale.of(_GATE_SCALE**2 / hidden_scale),
            hidden_zero_point=hidden_zero_point,
            hidden_range=Range.whole(inputs.hidden.dtype),
        )

    def apply(self, sums: list[Array], cell: Array) -> tuple[Array, Array]:
        """The new cell and hidden states, from the input, forget, cell and output gates' sums."""
        admit, keep, _, show = map(self.gate_curves.logistic, sums)
        kept = Scale.of(_GATE_SCALE).apply(keep * cell)
        admitted = _INT16.apply(self.admitted_scale.apply(admit * self.gate_curves.tanh(sums[2])))
        cell = self.cell_range.apply(kept + admitted)
        shown = self.hidden_scale.apply(show * self.cell_curves.tanh(cell))
        return cell, self.hidden_range.apply(fixedpoint.wrap(shown + self.hidden_zero_point))


@dataclass(frozen=True, eq=False, kw_only=True)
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
        activation = inputs.options.activation
        for feature, is_used in {
            "a coupled input gate (CIFG)": inputs.input_gate is None,
            "a peephole": any(gate.peephole for gate in inputs.gates),
            "a projection": inputs.projection is not None,
            f"the activation {activation.name}": activation is not Activation.TANH,
        }.items():
            if is_used:
                raise UnsupportedLayerError(f"{feature} is supported only with float activations")
        require_same_quantization(inputs.hidden, layer.output)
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
        check = Bounds.wide_overflow if self.input.dtype is DType.INT16 else Bounds.overflow
        vector = Bounds.of(self.input)  # The hidden state has the same type.
        matrices = (each for gate in self.gates for each in (gate.from_input, gate.from_hidden))
        found = (check(m.sum_bounds(vector), m.scale.multiplier, m.scale.shift) for m in matrices)
        return next(filter(None, found), None)

    def simulate(self, machine: Machine) -> None:
        timeline = self.sizes.timeline
        hidden, cell = (timeline.by_batch(machine, state) for state in (self.hidden, self.cell))
        outputs = timeline.by_step(machine, self.output)
        for step, inputs in enumerate(timeline.by_step(machine, self.input)):
            sums = [gate.sums(machine, inputs, hidden) for gate in self.gates]
            cell[...], hidden[...] = self.update.apply(sums, cell)
            outputs[step] = hidden
