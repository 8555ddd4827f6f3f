"""Names the 24 inputs of an LSTM, and checks that they agree."""

from dataclasses import dataclass

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import UnidirectionalSequenceLSTMOptions
from mcutool.ir.program import Struct
from mcutool.ops.recurrent.matrix import matrix_shape, require_shape, require_size
from mcutool.ops.recurrent.state import Timeline
from mcutool.ops.refusal import UnsupportedLayerError, require

_BIAS_TYPES = {DType.FLOAT32: DType.FLOAT32, DType.INT8: DType.INT32, DType.INT16: DType.INT64}


class LstmSizes(Struct):
    timeline: Timeline
    features: int
    cells: int
    outputs: int
    """Differs from `cells` only under a projection."""


@dataclass(frozen=True)
class GateInputs:
    number: int
    """From 0 to 3, for the input, forget, cell and output gates."""
    from_input: Tensor
    from_hidden: Tensor
    peephole: Tensor | None
    bias: Tensor | None
    norm: Tensor | None
    """The weights of layer normalisation, which comes before the bias."""


@dataclass(frozen=True)
class LstmInputs:
    source: Tensor
    input_gate: GateInputs | None
    """None where it is coupled to the forget gate (CIFG)."""
    forget_gate: GateInputs
    cell_gate: GateInputs
    output_gate: GateInputs
    projection: Tensor | None
    projection_bias: Tensor | None
    hidden: Tensor
    cell: Tensor
    options: UnidirectionalSequenceLSTMOptions

    @classmethod
    def of(cls, layer: Layer) -> "LstmInputs":
        def optional(index: int) -> Tensor | None:
            # Older converters leave an input out by making it empty.
            tensor = layer.optional_input(index)
            return tensor if tensor and tensor.size else None

        def required(index: int) -> Tensor:
            require(layer.optional_input(index), f"its input {index} is missing")
            return layer.input(index)

        def gate(number: int, peephole: Tensor | None) -> GateInputs:
            weights = required(1 + number), required(5 + number)
            return GateInputs(
                number, *weights, peephole, optional(12 + number), optional(20 + number)
            )

        options = layer.options_as(UnidirectionalSequenceLSTMOptions)
        require(len(layer.inputs) in (20, 24), "it must have 20 or 24 inputs")
        if options.diagonal_recurrent_tensors:
            raise UnsupportedLayerError("diagonal_recurrent_tensors is not supported")
        require(optional(16) or not optional(17), "it has a projection bias but no projection")
        inputs = cls(
            source=required(0),
            input_gate=gate(0, optional(9)) if optional(1) or optional(5) else None,
            forget_gate=gate(1, optional(10)),
            cell_gate=gate(2, None),
            output_gate=gate(3, optional(11)),
            projection=optional(16),
            projection_bias=optional(17),
            hidden=required(18),
            cell=required(19),
            options=options,
        )
        require(
            all((gate.norm is not None) == inputs.is_normalized for gate in inputs.gates),
            "only some of its gates have layer normalisation",
        )
        inputs.check_shapes()
        return inputs

    @property
    def gates(self) -> tuple[GateInputs, ...]:
        gates = self.input_gate, self.forget_gate, self.cell_gate, self.output_gate
        return tuple(gate for gate in gates if gate)

    @property
    def is_normalized(self) -> bool:
        return self.forget_gate.norm is not None

    @property
    def is_basic(self) -> bool:
        """Whether it has four gates and nothing more, which is all that TFLite Micro runs."""
        extras = self.projection, *(each for g in self.gates for each in (g.peephole, g.norm))
        return self.input_gate is not None and not any(extras)

    @property
    def weights(self) -> tuple[Tensor, ...]:
        of_gates = (w for g in self.gates for w in (g.from_input, g.from_hidden, g.peephole))
        return tuple(tensor for tensor in (*of_gates, self.projection) if tensor)

    @property
    def sizes(self) -> LstmSizes:
        timeline = Timeline.of(self.source.shape, self.options.time_major)
        cells, _ = matrix_shape(self.forget_gate.from_input)
        outputs = matrix_shape(self.projection)[0] if self.projection else cells
        features = self.source.shape[2]
        return LstmSizes(timeline=timeline, features=features, cells=cells, outputs=outputs)

    def check_shapes(self) -> None:
        sizes = self.sizes
        for gate in self.gates:
            require_shape(gate.from_input, sizes.cells, sizes.features)
            require_shape(gate.from_hidden, sizes.cells, sizes.outputs)
            require_shape(gate.peephole, sizes.cells)
            require_shape(gate.norm, sizes.cells)
            require_size(gate.bias, sizes.cells)
        require_shape(self.projection, sizes.outputs, sizes.cells)
        require_size(self.projection_bias, sizes.outputs)
        require_size(self.hidden, sizes.timeline.batches * sizes.outputs)
        require_size(self.cell, sizes.timeline.batches * sizes.cells)

    def check_types(self) -> None:
        dtype = self.source.dtype
        if dtype.is_float:
            matrix = peephole = self.forget_gate.from_input.dtype
            norm = bias = cell = dtype
        else:
            matrix, peephole, norm, cell = DType.INT8, DType.INT16, DType.INT16, DType.INT16
            bias = DType.INT32 if self.is_normalized else _BIAS_TYPES[dtype]
        for tensor, expected in (
            *((each, matrix) for g in self.gates for each in (g.from_input, g.from_hidden)),
            *((gate.peephole, peephole) for gate in self.gates),
            *((gate.norm, norm) for gate in self.gates),
            *((gate.bias, bias) for gate in self.gates),
            (self.projection, matrix),
            (self.projection_bias, _BIAS_TYPES[dtype]),
            (self.hidden, dtype),
            (self.cell, cell),
        ):
            if tensor and tensor.dtype is not expected:
                raise UnsupportedLayerError(f"{tensor.label} is {tensor.dtype}, not {expected}")
