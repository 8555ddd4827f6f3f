"""Resource variables. A handle is resolved at build time, so only the value reaches the device."""

from dataclasses import replace

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.options import VarHandleOptions
from mcutool.ir.program import Buffer, Storage, View
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form, Reference
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator


@operator(
    "VAR_HANDLE",
    forms=[Form((), DType.RESOURCE, Reference.LITERT)],
    shapes=lambda layer: [tensor.shape for tensor in layer.outputs[:1]] or [()],
)
def lower_handle(layer: Layer, emit: Emitter) -> None:
    """A handle is an empty buffer, whose identity is the variable's."""
    options = layer.options_as(VarHandleOptions)
    token = Buffer(options.shared_name or layer.name, Storage.CONSTANT, 0)
    handle = emit.shared(options, View(token, DType.RESOURCE, ()))
    emit.bind(layer.output, replace(handle, shape=layer.output.shape))


def _variable(layer: Layer, emit: Emitter, value: Tensor) -> View:
    handle = emit.view(layer.input(0))
    if not handle.is_constant:
        raise UnsupportedLayerError("its variable is chosen at run time")
    like = Tensor(
        handle.buffer.name, value.dtype, value.shape, value.quantization, is_variable=True
    )
    state = emit.shared(handle.buffer, emit.view(like))
    require(state.dtype is value.dtype, f"its variable is {state.dtype} elsewhere")
    if state.size != value.size:
        raise UnsupportedLayerError(f"its variable has the shape {list(state.shape)} elsewhere")
    return state.reshape(value.shape)


@operator(
    "READ_VARIABLE",
    forms=[Form((DType.RESOURCE,), STORABLE, Reference.LITERT)],
    shapes=lambda layer: [tensor.shape for tensor in layer.outputs[:1]] or [()],
    note="A variable keeps one shape, and is zero until it is assigned.",
)
def lower_read(layer: Layer, emit: Emitter) -> None:
    emit(Copy.whole(_variable(layer, emit, layer.output), emit.view(layer.output)))


@operator(
    "ASSIGN_VARIABLE",
    forms=[Form((DType.RESOURCE, STORABLE), (), Reference.LITERT)],
    shapes=lambda _: [],
)
def lower_assign(layer: Layer, emit: Emitter) -> None:
    emit(Copy.whole(emit.view(layer.input(1)), _variable(layer, emit, layer.input(1))))
