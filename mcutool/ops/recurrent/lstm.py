"""The LSTM operator, whose float and integer kernels share only their inputs."""

from dataclasses import replace

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.options import Activation
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference, maybe
from mcutool.ops.quantization import have_same_quantization
from mcutool.ops.recurrent.lstm_float import LstmFloat
from mcutool.ops.recurrent.lstm_general import LstmGeneral
from mcutool.ops.recurrent.lstm_inputs import LstmInputs
from mcutool.ops.recurrent.lstm_integer import Lstm
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator
from mcutool.ops.unary.convert import lower_quantize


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
        Form((_INT16, maybe((_INT8, _INT16, DType.INT32, DType.INT64))), _INT16, variadic=True),
    ),
    shapes=_shapes,
    macs=_macs,
    note="Coupled gates, peepholes, projection and layer normalisation "
    "[follow LiteRT](#lstm). ReLU in place of tanh needs float activations. "
    "An output on another scale than the state is rescaled.",
)
def lower_lstm(layer: Layer, emit: Emitter) -> None:
    inputs = LstmInputs.of(layer)
    inputs.check_types()
    if not layer.output.size:
        return
    if inputs.source.dtype.is_float:
        emit(LstmFloat.of(layer, inputs, emit))
    else:
        _lower_integers(layer, inputs, emit)


def _lower_integers(layer: Layer, inputs: LstmInputs, emit: Emitter) -> None:
    if (activation := inputs.options.activation) is not Activation.TANH:
        raise UnsupportedLayerError(
            f"the activation {activation.name} is supported only with float activations"
        )
    kernel = Lstm if inputs.is_basic else LstmGeneral
    if have_same_quantization(inputs.hidden, layer.output):
        emit(kernel.of(layer, inputs, emit))
        return
    # The converter gives both directions of a bidirectional layer the scale of their concatenation.
    states = replace(
        layer.output, name=f"{layer.name} (states)", quantization=inputs.hidden.quantization
    )
    emit(kernel.of(replace(layer, outputs=(states,)), inputs, emit))
    lower_quantize(Layer("QUANTIZE", (states,), layer.outputs), emit)
