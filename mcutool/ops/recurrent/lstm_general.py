"""The integer LSTM with coupled gates, peepholes, a projection or layer normalisation.

TFLite Micro has none of these, so this kernel rounds as LiteRT does.
"""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Tensor
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import (
    Fixed,
    Input,
    Learned,
    Level,
    Multipliers,
    OptionalInput,
    Output,
    Scratch,
    Typed,
    Updated,
)
from mcutool.ops import fixed16, fixedpoint
from mcutool.ops.emitter import Emitter
from mcutool.ops.inverse_sqrt import inverse_sqrt
from mcutool.ops.quantization import Range, Scale, scale_and_zero
from mcutool.ops.recurrent.lstm_inputs import GateInputs, LstmInputs, LstmSizes
from mcutool.ops.recurrent.lstm_integer import (
    GATE_SCALE,
    SUM_SCALE,
    cell_exponent,
    cell_range,
    matrix_overflow,
    scaled_product,
)
from mcutool.ops.recurrent.matrix import Matrix, require_symmetric
from mcutool.ops.recurrent.state import writable_state
from mcutool.ops.refusal import UnsupportedLayerError

_INT16 = Range.whole(DType.INT16)
_NORM_BITS = 10
"""Fractional bits of a mean, and of a normalised sum."""
_UNPROJECTED = 4
"""Which of the layer's intermediates it is. Those of the four gates come first."""


def _intermediate(layer: Layer, index: int, feature: str) -> Tensor:
    if index >= len(layer.intermediates) or layer.intermediates[index].quantization is None:
        raise UnsupportedLayerError(f"{feature} needs a scale on its intermediate tensor {index}")
    return layer.intermediates[index]


def _weight_scale(weights: Tensor) -> float:
    require_symmetric(weights)
    return scale_and_zero(weights)[0]


def _scale_in_float32(real: float) -> Scale:
    with np.errstate(over="ignore"):
        return Scale.of(float(np.float32(real)))


def _truncated(dividend: Array, divisor: int) -> Array:
    """Divides as C does."""
    return np.asarray(np.sign(dividend) * (np.abs(dividend) // divisor))


class LstmNorm(Struct):
    """Layer normalisation of one gate's sums."""

    weights: OptionalInput
    bias: Learned[OptionalInput]
    scale: Scale
    least_variance: Multipliers[int]
    """What stands in for a variance that rounds to zero."""

    @classmethod
    def of(cls, emit: Emitter, gate: GateInputs) -> "LstmNorm":
        if gate.norm is None:
            return cls(weights=None, bias=None, scale=Scale.of(0), least_variance=0)
        scale = _weight_scale(gate.norm)
        return cls(
            weights=emit.view(gate.norm),
            bias=emit.optional_view(gate.bias),
            scale=Scale.of(scale / SUM_SCALE),
            least_variance=int(np.clip(np.float32(10000 * scale), 1, 2**30)),
        )

    def apply(self, context: Context, sums: Array) -> Array:
        if self.weights is None:
            return sums
        count, one = sums.shape[1], 1 << _NORM_BITS
        mean = _truncated(sums.sum(axis=1, keepdims=True) * one, count)
        squares = np.square(sums).sum(axis=1, keepdims=True) * (one**2 // count)
        variance = _truncated(squares - mean**2, one**2)
        factor = inverse_sqrt(np.where(variance < 1, self.least_variance, variance))
        weighted = fixedpoint.rescale(sums * one - mean, *factor) * context.read(self.weights)
        if self.bias is not None:
            weighted += context.read(self.bias).ravel()
        rounded = fixedpoint.wrap(fixedpoint.rounding_shift(weighted, _NORM_BITS))
        return _INT16.apply(self.scale.apply(rounded))


class LstmGeneralGate(Struct):
    from_input: Matrix
    from_hidden: Matrix
    peephole: OptionalInput
    peephole_scale: Scale
    norm: LstmNorm

    @classmethod
    def of(
        cls, layer: Layer, inputs: LstmInputs, gate: GateInputs, emit: Emitter
    ) -> "LstmGeneralGate":
        wide, bias, scale = inputs.source.dtype is DType.INT16, gate.bias, SUM_SCALE
        if gate.norm:
            bias = None
            scale, _ = scale_and_zero(_intermediate(layer, gate.number, "layer normalisation"))
        peephole = _weight_scale(gate.peephole) if gate.peephole else 0
        return cls(
            from_input=Matrix.of(emit, gate.from_input, bias, inputs.source, scale, wide=wide),
            from_hidden=Matrix.of(emit, gate.from_hidden, None, inputs.hidden, scale, wide=wide),
            peephole=emit.optional_view(gate.peephole),
            peephole_scale=_scale_in_float32(2.0 ** cell_exponent(inputs) * peephole / scale),
            norm=LstmNorm.of(emit, gate),
        )

    def sums(self, context: Context, inputs: Array, hidden: Array, cell: Array) -> Array:
        """The running sum is saturated after each term."""
        terms = [
            scaled_product(context, self.from_input, inputs),
            scaled_product(context, self.from_hidden, hidden),
        ]
        if self.peephole is not None:
            products = cell.astype(np.int64) * context.read(self.peephole)
            terms.append(self.peephole_scale.apply(products))
        sums = np.zeros(cell.shape, np.int64)
        for term in terms:
            sums = _INT16.apply(fixedpoint.wrap(sums + term))
        return self.norm.apply(context, sums)


class LstmGeneral(Kernel):
    source = "kernels/lstm_general.h"

    input: Typed[Input]
    output: Output
    hidden: Updated
    cell: Updated
    gates: Scratch
    """Two rows, each of one gate's values for every cell."""
    unprojected: Scratch
    """One value for each cell, or none without a projection."""
    sizes: LstmSizes
    is_coupled: Fixed[bool]
    is_projected: Fixed[bool]
    input_gate: LstmGeneralGate
    """Not used if it is coupled, when it is one minus the forget gate."""
    forget_gate: LstmGeneralGate
    cell_gate: LstmGeneralGate
    output_gate: LstmGeneralGate
    admitted_shift: int
    """From the product of two gates to the cell."""
    cell_range: Range
    tanh_scale: Scale
    """From the cell to a number with `tanh_bits` fractional bits."""
    tanh_bits: int
    shown_scale: Scale
    """From the product of two gates to the hidden state, or to what is projected."""
    shown_zero_point: Level
    shown_range: Range
    projection: Matrix
    """Not used without a projection."""
    hidden_zero_point: Level
    hidden_range: Range

    @classmethod
    def of(cls, layer: Layer, inputs: LstmInputs, emit: Emitter) -> "LstmGeneral":
        dtype, cells, exponent = inputs.source.dtype, inputs.sizes.cells, cell_exponent(inputs)
        if exponent > 1:
            raise UnsupportedLayerError("the scale of its cell state must be at most 2")
        gates = [LstmGeneralGate.of(layer, inputs, gate, emit) for gate in inputs.gates]
        hidden_scale, hidden_zero_point = scale_and_zero(inputs.hidden)
        shown, projection = inputs.hidden, gates[0].from_hidden
        if inputs.projection:
            shown = replace(_intermediate(layer, _UNPROJECTED, "a projection"), dtype=dtype)
            weights, bias = inputs.projection, inputs.projection_bias
            wide = dtype is DType.INT16
            projection = Matrix.of(emit, weights, bias, shown, hidden_scale, wide=wide)
        shown_scale, shown_zero_point = scale_and_zero(shown)
        tanh_bits = min(max(-exponent, 9), 15)
        return cls(
            input=emit.view(inputs.source),
            output=emit.view(layer.output),
            hidden=writable_state(layer, inputs.hidden, emit),
            cell=writable_state(layer, inputs.cell, emit),
            gates=emit.temporary("gates", DType.INT16, (2, cells)),
            unprojected=emit.temporary("unprojected", dtype, (cells if inputs.projection else 0,)),
            sizes=inputs.sizes,
            is_coupled=inputs.input_gate is None,
            is_projected=inputs.projection is not None,
            input_gate=gates[0],
            forget_gate=gates[-3],
            cell_gate=gates[-2],
            output_gate=gates[-1],
            admitted_shift=30 + exponent,
            cell_range=cell_range(inputs),
            tanh_scale=Scale.of(2.0 ** (exponent + tanh_bits)),
            tanh_bits=tanh_bits,
            shown_scale=_scale_in_float32(GATE_SCALE**2 / shown_scale),
            shown_zero_point=shown_zero_point,
            shown_range=Range.whole(dtype),
            projection=projection,
            hidden_zero_point=hidden_zero_point,
            hidden_range=_projection_range(inputs),
        )

    def overflow(self) -> str | None:
        gates = self.input_gate, self.forget_gate, self.cell_gate, self.output_gate
        matrices = (each for gate in gates for each in (gate.from_input, gate.from_hidden))
        return matrix_overflow((*matrices, self.projection), self.input)

    def simulate(self, context: Context) -> None:
        timeline = self.sizes.timeline
        hidden, cell = (timeline.by_batch(context, state) for state in (self.hidden, self.cell))
        outputs = timeline.by_step(context, self.output)
        for step, inputs in enumerate(timeline.by_step(context, self.input)):
            seen = context, inputs, hidden, cell
            keep = fixed16.logistic(self.forget_gate.sums(*seen))
            if self.is_coupled:
                admit = fixed16.ONE - keep
            else:
                admit = fixed16.logistic(self.input_gate.sums(*seen))
            candidate = fixed16.tanh(self.cell_gate.sums(*seen))
            admitted = fixedpoint.rounding_shift(admit * candidate, self.admitted_shift)
            kept = fixedpoint.rounding_shift(keep * cell, 15)
            cell[...] = self.cell_range.apply(kept + admitted)
            # The output gate's peephole sees the new cell.
            show = fixed16.logistic(self.output_gate.sums(*seen))
            squashed = fixed16.tanh(_INT16.apply(self.tanh_scale.apply(cell)), self.tanh_bits)
            shown = self.shown_scale.apply(show * squashed) + self.shown_zero_point
            result = self.shown_range.apply(fixedpoint.wrap(shown)).astype(hidden.dtype)
            if self.is_projected:
                sums = scaled_product(context, self.projection, result)
                result = self.hidden_range.apply(fixedpoint.wrap(sums + self.hidden_zero_point))
            outputs[step] = hidden[...] = result


def _projection_range(inputs: LstmInputs) -> Range:
    whole, clip = Range.whole(inputs.hidden.dtype), inputs.options.proj_clip
    if not clip > 0:
        return whole
    scale, zero_point = scale_and_zero(inputs.hidden)
    with np.errstate(over="ignore"):
        steps = int(min(float(np.float32(clip) / np.float32(scale)), whole.high + abs(zero_point)))
    return Range(low=max(zero_point - steps, whole.low), high=min(zero_point + steps, whole.high))
