"""SignalFramer, SignalStacker and SignalDelay: each gives parts of a stream that it remembers."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.custom import SignalDelayOptions, SignalFramerOptions, SignalStackerOptions
from mcutool.ir.program import Context, Kernel, Storage, View
from mcutool.ir.program.struct import Input, Output, Updated
from mcutool.ops.arguments import mapped_options, require_outputs
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.signal.rules import row_size, signal_operator, vector_size
from mcutool.support.limits import LARGEST_TENSOR

_WITH_VALIDITY = [Form((DType.INT16,), (DType.INT16, DType.BOOL))]
_WHILE_INVALID = "While its output is not valid, the reference leaves it unwritten."


class DelayLine(Kernel):
    """Joins each row's `kept` old samples to its `fresh` ones, and cuts frames from the start."""

    source = "kernels/signal/delay_line.h"

    input: Input
    output: Output
    valid: Output
    history: Updated
    calls: Updated
    """Counts to `wait + period`, and goes on from `wait + 1`."""
    rows: int
    kept: int
    fresh: int
    size: int
    frames: int = 1
    step: int = 0
    wait: int = 0
    """How many calls come before the first that is valid."""
    period: int = 1
    repeats_first: bool = False
    """Whether the history starts as copies of the first input, and not as zeros."""

    def simulate(self, context: Context) -> None:
        calls, history = context.read(self.calls).item(), context.read(self.history)
        new, old = context.read(self.input).reshape(self.rows, -1), history[:, : self.kept]
        if self.repeats_first and not calls:
            old = np.tile(new, self.kept // self.fresh)
        joined = np.concatenate([old, new], axis=1)
        places = self.step * np.arange(self.frames)[:, None] + np.arange(self.size)
        context.write(self.output, joined[:, places].reshape(self.output.shape))
        if self.kept:
            context.write(self.history, joined[:, self.fresh :])
        calls = calls + 1 if calls < self.wait + self.period else self.wait + 1
        context.write(self.calls, calls)
        context.write(self.valid, calls == self.wait + 1)


def _delay_line(layer: Layer, emit: Emitter, kept: int, valid: View) -> DelayLine:
    source, fresh = emit.view(layer.input(0)), row_size(layer)
    rows = source.size // fresh
    if DType.INT16.nbytes(rows * kept) > LARGEST_TENSOR:
        raise UnsupportedLayerError(f"it would keep more than {LARGEST_TENSOR:,} bytes")
    shape = rows, max(kept, 1)
    return DelayLine(
        input=source,
        output=emit.view(layer.outputs[0]),
        valid=valid,
        history=View.allocate(f"{layer.name} (samples)", DType.INT16, shape, Storage.STATE),
        calls=View.allocate(f"{layer.name} (calls)", DType.INT32, (), Storage.STATE),
        rows=rows,
        kept=kept,
        fresh=fresh,
        size=layer.outputs[0].shape[-1],
    )


@signal_operator(
    "SignalDelay",
    forms=[Form((DType.INT16,), DType.INT16)],
    shapes=lambda layer: [(*layer.input(0).shape[:-1], row_size(layer))],
)
def lower_delay(layer: Layer, emit: Emitter) -> None:
    length = mapped_options(layer, SignalDelayOptions).delay_length
    require(length >= 0, "its delay is negative")
    emit(_delay_line(layer, emit, length, emit.temporary("valid", DType.BOOL, ())))


def _framer_shapes(layer: Layer) -> list[Shape]:
    options = mapped_options(layer, SignalFramerOptions)
    size, step = options.frame_size, options.frame_step
    require(0 < step <= size, "its step must be from 1 to the size of a frame")
    require(row_size(layer) % step == 0, "its input must be a whole number of steps")
    return [(*layer.input(0).shape[:-1], row_size(layer) // step, size), ()]


@signal_operator("SignalFramer", forms=_WITH_VALIDITY, shapes=_framer_shapes, note=_WHILE_INVALID)
def lower_framer(layer: Layer, emit: Emitter) -> None:
    require_outputs(layer, DType.INT16, DType.BOOL)
    options = mapped_options(layer, SignalFramerOptions)
    frames, size = layer.outputs[0].shape[-2:]
    step = options.frame_step
    early_steps = 0 if options.prefill else (size - 1) // step
    kept = size - step if options.prefill else early_steps * step
    line = _delay_line(layer, emit, kept, emit.view(layer.outputs[1]))
    emit(replace(line, frames=frames, step=step, wait=-(-early_steps // frames)))


def _stacker_shapes(layer: Layer) -> list[Shape]:
    options, channels = mapped_options(layer, SignalStackerOptions), vector_size(layer)
    left, right = options.stacker_left_context, options.stacker_right_context
    require(channels == options.num_channels, f"its options are not for {channels} channels")
    require(min(left, right) >= 0, "its context is negative")
    require(0 < options.stacker_step <= left + 1 + right, "its step must be within its stack")
    return [(channels * (left + 1 + right),), ()]


@signal_operator("SignalStacker", forms=_WITH_VALIDITY, shapes=_stacker_shapes, note=_WHILE_INVALID)
def lower_stacker(layer: Layer, emit: Emitter) -> None:
    require_outputs(layer, DType.INT16, DType.BOOL)
    options, (stack, valid) = mapped_options(layer, SignalStackerOptions), layer.outputs
    line = _delay_line(layer, emit, stack.size - options.num_channels, emit.view(valid))
    wait, period = options.stacker_right_context, options.stacker_step
    emit(replace(line, wait=wait, period=period, repeats_first=True))
