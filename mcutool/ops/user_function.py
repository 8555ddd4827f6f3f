"""A layer that a user's C function runs, and for which a user's Python stands in."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape
from mcutool.ir.graph.options import CustomOptions
from mcutool.ir.program import Buffer, Context, Kernel, Storage, View
from mcutool.ir.program.kernel import UserFunction
from mcutool.ir.program.struct import Fixed, Hint, Inputs, OptionalInput, Outputs, Scratch
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.ops.registry import operator

Simulate = Callable[[Sequence[Array]], Sequence[Array]]

_NAME = "USER_FUNCTION"
_POINTER_BYTES = 8
"""Enough on any machine, so that one plan serves both a board and this computer."""
_SCRATCH_ALIGNMENT = 16
"""An arena's alignment, so that the scratch can serve as another generated library's arena."""


@dataclass(frozen=True)
class UserCall:
    """How a function runs one layer."""

    simulate: Simulate
    scratch_bytes: int
    parameters: bytes = b""


@dataclass(frozen=True, eq=False)
class Implementation(abc.ABC):
    function: UserFunction

    @abc.abstractmethod
    def shapes(self, layer: Layer) -> Sequence[Shape]: ...

    @abc.abstractmethod
    def call(self, layer: Layer) -> UserCall: ...


class UserOptions(CustomOptions):
    name: str = _NAME
    implementation: Implementation


class CallUser(Kernel):
    source = "kernels/user_function.h"

    inputs: Inputs
    input_count: int
    outputs: Outputs
    output_count: int
    scratch: Scratch
    """The function's own bytes, and then the pointers that it is given."""
    own_bytes: int
    parameters: OptionalInput
    function: Fixed[UserFunction]
    stand_in: Hint[Simulate]

    def simulate(self, context: Context) -> None:
        results = self.stand_in(tuple(context.read(view).copy() for view in self.inputs))
        for view, values in zip(self.outputs, results, strict=True):
            context.write(view, values)


def author_of(layer: Layer) -> str:
    """Who says what the layer's shapes are, as the subject of a sentence."""
    options = layer.options
    return options.implementation.function.author if isinstance(options, UserOptions) else "it"


def _implementation(layer: Layer) -> Implementation:
    if not isinstance(layer.options, UserOptions):
        raise UnsupportedLayerError("this custom operator is not supported")
    return layer.options.implementation


@operator(
    _NAME,
    forms=[Form((), STORABLE), Form((STORABLE,), STORABLE, variadic=True)],
    shapes=lambda layer: _implementation(layer).shapes(layer),
    custom=True,
    internal=True,
)
def lower_user_function(layer: Layer, emit: Emitter) -> None:
    implementation = _implementation(layer)
    call = implementation.call(layer)
    own_bytes = call.scratch_bytes + -call.scratch_bytes % _POINTER_BYTES
    nbytes = own_bytes + _POINTER_BYTES * max(len(layer.operands) + len(layer.outputs), 1)
    alignment = _SCRATCH_ALIGNMENT if own_bytes else _POINTER_BYTES
    scratch = Buffer(f"{layer.name} (scratch)", Storage.ARENA, nbytes, alignment)
    emit(
        CallUser(
            inputs=tuple(map(emit.view, layer.operands)),
            input_count=len(layer.operands),
            outputs=tuple(map(emit.view, layer.outputs)),
            output_count=len(layer.outputs),
            scratch=View(scratch, DType.UINT8, (nbytes,)),
            own_bytes=own_bytes,
            parameters=_constant(f"{layer.name} (parameters)", call.parameters),
            function=implementation.function,
            stand_in=call.simulate,
        )
    )


def _constant(name: str, data: bytes) -> View | None:
    """Stored as int64 so that it is aligned for any struct."""
    padded = data + bytes(-len(data) % DType.INT64.nbytes())
    return View.constant(name, np.frombuffer(padded, np.int64)) if data else None
