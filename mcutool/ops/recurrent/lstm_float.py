"""The LSTM on floats, with any of coupled gates, peepholes, projection and layer normalisation."""

import numpy as np

from mcutool.ir.graph import Array, DType, Layer
from mcutool.ir.graph.options import Activation
from mcutool.ir.program import Context, Kernel, Struct
from mcutool.ir.program.struct import Fixed, Input, OptionalInput, Output, Scratch, Updated
from mcutool.ops.emitter import Emitter
from mcutool.ops.quantization import FloatRange
from mcutool.ops.recurrent.activation import Nonlinearity, clip_range
from mcutool.ops.recurrent.lstm_inputs import GateInputs, LstmInputs, LstmSizes
from mcutool.ops.recurrent.matrix import FloatMatrix
from mcutool.ops.recurrent.state import writable_state
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.unary.floats import logistic

_EPSILON = 1e-8
"""What layer normalisation adds to a variance."""


class LstmFloatGate(Struct):
    from_input: FloatMatrix
    from_hidden: FloatMatrix
    peephole: FloatMatrix
    """One column, each of whose weights multiplies the cell of its own row."""
    norm_weights: OptionalInput
    norm_bias: OptionalInput
    """The gate's bias, where it follows layer normalisation."""

    @classmethod
    def of(cls, emit: Emitter, gate: GateInputs | None) -> "LstmFloatGate":
        if gate is None:
            absent = FloatMatrix.of(emit, None)
            return cls(
                from_input=absent,
                from_hidden=absent,
                peephole=absent,
                norm_weights=None,
                norm_bias=None,
            )
        return cls(
            from_input=FloatMatrix.of(emit, gate.from_input, None if gate.norm else gate.bias),
            from_hidden=FloatMatrix.of(emit, gate.from_hidden),
            peephole=FloatMatrix.of(emit, gate.peephole),
            norm_weights=emit.optional_view(gate.norm),
            norm_bias=emit.optional_view(gate.bias if gate.norm else None),
        )

    def sums(self, context: Context, inputs: Array, hidden: Array, cell: Array) -> Array:
        sums = self.from_input.times(context, inputs)
        sums += self.from_hidden.times(context, hidden)
        if self.peephole.weights is not None:
            sums += cell * self.peephole.real_weights(context).ravel()
        if self.norm_weights is not None:
            deviations = np.sqrt(sums.var(axis=1, keepdims=True) + _EPSILON)
            sums = (sums - sums.mean(axis=1, keepdims=True)) / deviations
            sums *= context.read(self.norm_weights)
        if self.norm_bias is not None:
            sums += context.read(self.norm_bias).ravel()
        return sums


class LstmFloat(Kernel):
    source = "kernels/lstm_float.h"

    input: Input
    output: Output
    hidden: Updated
    cell: Updated
    unprojected: Scratch
    """One value for each cell, or none without a projection."""
    gates: Scratch
    """Two rows, each of one gate's values for every cell, or none without layer normalisation."""
    sizes: LstmSizes
    weight_type: Fixed[DType]
    is_coupled: Fixed[bool]
    """Whether the input gate is one minus the forget gate."""
    is_projected: Fixed[bool]
    is_normalized: Fixed[bool]
    has_peepholes: Fixed[bool]
    features: Fixed[int]
    outputs: Fixed[int]
    """Two of the sizes again, as constants, so that the loops of the products are cut to fit."""
    input_gate: LstmFloatGate
    forget_gate: LstmFloatGate
    cell_gate: LstmFloatGate
    output_gate: LstmFloatGate
    projection: FloatMatrix
    activation: Nonlinearity
    cell_range: FloatRange
    projection_range: FloatRange

    @classmethod
    def of(cls, layer: Layer, inputs: LstmInputs, emit: Emitter) -> "LstmFloat":
        # TFLite Micro aborts on this and LiteRT does not take it as the identity.
        if inputs.options.activation is Activation.NONE:
            raise UnsupportedLayerError("the activation NONE is not supported")
        unprojected = inputs.sizes.cells if inputs.projection else 0
        rows = 2 if inputs.is_normalized else 0
        return cls(
            input=emit.view(inputs.source),
            output=emit.view(layer.output),
            hidden=writable_state(layer, inputs.hidden, emit),
            cell=writable_state(layer, inputs.cell, emit),
            unprojected=emit.temporary("unprojected", DType.FLOAT32, (unprojected,)),
            gates=emit.temporary("gates", DType.FLOAT32, (rows, inputs.sizes.cells)),
            sizes=inputs.sizes,
            weight_type=inputs.forget_gate.from_input.dtype,
            is_coupled=inputs.input_gate is None,
            is_projected=inputs.projection is not None,
            is_normalized=inputs.is_normalized,
            has_peepholes=any(gate.peephole for gate in inputs.gates),
            features=inputs.sizes.features,
            outputs=inputs.sizes.outputs,
            input_gate=LstmFloatGate.of(emit, inputs.input_gate),
            forget_gate=LstmFloatGate.of(emit, inputs.forget_gate),
            cell_gate=LstmFloatGate.of(emit, inputs.cell_gate),
            output_gate=LstmFloatGate.of(emit, inputs.output_gate),
            projection=FloatMatrix.of(emit, inputs.projection, inputs.projection_bias),
            activation=Nonlinearity.of(inputs.options.activation),
            cell_range=clip_range(inputs.options.cell_clip),
            projection_range=clip_range(inputs.options.proj_clip),
        )

    def simulate(self, context: Context) -> None:
        timeline = self.sizes.timeline
        hidden, cell = (timeline.by_batch(context, state) for state in (self.hidden, self.cell))
        outputs = timeline.by_step(context, self.output)
        for step, inputs in enumerate(timeline.by_step(context, self.input)):
            seen = context, inputs, hidden, cell
            kept = logistic(self.forget_gate.sums(*seen))
            admitted = 1 - kept if self.is_coupled else logistic(self.input_gate.sums(*seen))
            candidate = self.activation.apply(self.cell_gate.sums(*seen))
            cell[...] = self.cell_range.apply(kept * cell + admitted * candidate)
            # The output gate's peephole sees the new cell.
            result = logistic(self.output_gate.sums(*seen)) * self.activation.apply(cell)
            if self.is_projected:
                result = self.projection_range.apply(self.projection.times(context, result))
            outputs[step] = hidden[...] = result
