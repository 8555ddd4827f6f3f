"""The LSTM operator, whose float and integer kernels share only their inputs."""

from mcutool.graph import DType, Layer, Shape
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference, maybe
from mcutool.ops.recurrent.lstm_float import LstmFloat
from mcutool.ops.recurrent.lstm_inputs import LstmInputs
from mcutool.ops.recurrent.lstm_integer import Lstm
from mcutool.ops.registry import operator


def _shapes(layer: Layer) -> list[Shape]:
    inputs = LstmInputs.of(layer)
    return [(*inputs.source.shape[:2], inputs.sizes.outputs)]


def _macs(layer: Layer) -> int:
    inputs = LstmInputs.of(layer)
    timeline = inputs.sizes.timeline
    return timeline.steps * timeline.batches * sum(weights.size for weights in inputs.weights)


_FLOAT, _INT8, _INT16 = DType.FLOAT32, DType.INT8, DType.INT16


@operator(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    forms=(
        Form((_FLOAT, maybe(_FLOAT)), _FLOAT, variadic=True),
        Form((_FLOAT, maybe((_INT8, _FLOAT))), _FLOAT, Reference.FORMULA, variadic=True),
        Form((_INT8, maybe((_INT8, _INT16, DType.INT32))), _INT8, variadic=True),
        Form((_INT16, maybe((_INT8, _INT16, DType.INT64))), _INT16, variadic=True),
    ),
    shapes=_shapes,
    macs=_macs,
    note="No layer normalisation. Coupled gates, peepholes, projection and ReLU in place of "
    "tanh need float activations, and follow LiteRT.",
)
def lower_lstm(layer: Layer, emit: Emitter) -> None:
    inputs = LstmInputs.of(layer)
    inputs.check_types()
    if layer.output.size:
        kernel = LstmFloat if inputs.source.dtype.is_float else Lstm
        emit(kernel.of(layer, inputs, emit))
