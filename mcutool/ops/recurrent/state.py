"""Where a recurrent layer keeps its state, and the order of its time steps."""

import numpy as np

from mcutool.ir.graph import Array, Layer, Shape, Tensor
from mcutool.ir.program import Context, Struct, View
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.refusal import require


def writable_state(layer: Layer, state: Tensor, emit: Emitter) -> View:
    """A variable is updated. Any other tensor is only the state that each inference starts from."""
    if state.is_variable:
        require(layer.inputs.count(state) == 1, f"its state {state.label} is also another input")
        return emit.view(state)
    copy = emit.temporary("state", state.dtype, state.shape)
    emit(Copy.whole(emit.view(state), copy))
    return copy


class Timeline(Struct):
    """The strides that locate each time step of each batch in an input or output."""

    steps: int
    batches: int
    time_major: bool

    @classmethod
    def of(cls, shape: Shape, time_major: bool) -> "Timeline":
        require(len(shape) == 3, f"its input must have 3 axes, not {len(shape)}")
        steps, batches = shape[:2] if time_major else shape[1::-1]
        return cls(steps=steps, batches=batches, time_major=time_major)

    def by_step(self, context: Context, view: View) -> Array:
        """The elements themselves, not a copy, as steps by batches by features."""
        values = context.read(view)
        return values if self.time_major else np.swapaxes(values, 0, 1)

    def by_batch(self, context: Context, state: View) -> Array:
        """A state's elements themselves, with a row for each batch."""
        return context.read(state).reshape(self.batches, -1)
