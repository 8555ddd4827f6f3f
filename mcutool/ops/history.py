"""The operators with which a sliding window keeps its recent frames. Only `--hop` makes them."""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer
from mcutool.ir.graph.options import Options
from mcutool.ir.program import Context, Kernel, Step, View
from mcutool.ir.program.struct import Input, Updated
from mcutool.ops.accumulate import AccumulateSum, Finish
from mcutool.ops.arguments import declared_shape
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form, maybe
from mcutool.ops.lowering import Lowering
from mcutool.ops.registry import operator

_ANYTHING = [Form((maybe(STORABLE),), STORABLE, variadic=True)]


class ShiftIn(Kernel):
    source = "kernels/history.h"

    input: Input
    history: Updated
    new_bytes: int
    kept_bytes: int

    def plain_cycles(self) -> int:
        return 80 + self.history.nbytes

    def simulate(self, context: Context) -> None:
        new, old = context.read(self.input).ravel(), context.read(self.history).ravel()
        context.write(
            self.history, np.concatenate([old[new.size :], new]).reshape(self.history.shape)
        )


@operator("SHIFT_IN", forms=_ANYTHING, shapes=declared_shape, internal=True)
def lower_shift_in(layer: Layer, emit: Emitter) -> None:
    """Inputs: a history, and its new frames. The output is the history, where it lies."""
    history, new = map(emit.view, layer.operands)
    kept = history.nbytes - new.nbytes
    emit(ShiftIn(input=new, history=history, new_bytes=new.nbytes, kept_bytes=kept))
    emit.bind(layer.output, history)


class HistoryPartOptions(Options):
    start: int = 0


@operator("HISTORY_PART", forms=_ANYTHING, shapes=declared_shape, internal=True)
def lower_history_part(layer: Layer, emit: Emitter) -> None:
    """Consecutive elements of a history, where they lie."""
    start = layer.options_as(HistoryPartOptions).start
    emit.bind(layer.output, emit.view(layer.input(0)).part(start, layer.output.shape))


class RunningSumOptions(Options):
    finish: Finish | None = None


def finish_of(layer: Layer) -> Finish | None:
    """The kernel that makes a layer's output from a sum of all its pixels for each channel."""
    emit = Lowering()
    emit.graph(Graph("", (), (), (layer,)))
    kernels = [item.kernel for item in emit.body if isinstance(item, Step)]
    form = kernels[0].by_rows(1) if len(kernels) == 1 else None
    if form is None or not isinstance(form.kernel, AccumulateSum):
        return None
    (finish,) = form.after
    assert isinstance(finish, Finish)
    return finish if finish.count * finish.channels == layer.input(0).size else None


@operator("RUNNING_SUM", forms=_ANYTHING, shapes=declared_shape, internal=True)
def lower_running_sum(layer: Layer, emit: Emitter) -> None:
    """Inputs: the totals, the frames that enter them, those that leave next, and any others."""
    totals, entering, leaving, *others = map(emit.view, layer.operands)
    finish = layer.options_as(RunningSumOptions).finish
    assert finish is not None

    def accumulate(frames: View, sums: View, subtracts: bool = False) -> None:
        channels = sums.size
        pixels = frames.size // channels
        emit(
            AccumulateSum(
                input=frames, totals=sums, subtracts=subtracts, pixels=pixels, channels=channels
            )
        )

    accumulate(entering, totals)
    sums = emit.temporary("sums", DType.INT32, totals.shape)
    emit(Copy.whole(totals, sums))
    accumulate(leaving, totals, subtracts=True)
    for frames in others:
        accumulate(frames, sums)
    emit(replace(finish, sums=sums, output=emit.view(layer.output)))
