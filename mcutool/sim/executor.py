"""Runs the same kernel calls as the device, on a byte arena, at the planned offsets.

It follows which tensor owns each byte, and fails on a read that would find another's.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.backend.plan.ownership import Ownership
from mcutool.ir.graph import Array
from mcutool.ir.program import (
    Boundary,
    Buffer,
    Context,
    Label,
    Port,
    Step,
    Storage,
    Stream,
    checkpoint,
)
from mcutool.ir.program.context import ALL_ROWS, Heap
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Access, Operand
from mcutool.support.errors import InferenceError

_JUNK = 0xA5

Observer = Callable[[Boundary], None]
CallObserver = Callable[[Step, range], None]
"""Hears of each call that has ended, and of the rows that it made."""


class Record(Heap):
    """Keeps every tensor whole for observers, though the arena may hold only a few of its rows."""

    def copy_from(self, context: Context, buffer: Buffer, span: range) -> None:
        """Takes bytes that have just been written."""
        whole, held = self.bytes_of(buffer.stands_for or buffer), context.bytes_of(buffer)
        whole[span.start : span.stop] = held.take(np.arange(span.start, span.stop), mode="wrap")


class Executor(Context):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self._memory = {
            Storage.ARENA: np.empty(plan.arena_bytes, np.uint8),
            Storage.STATE: np.empty(plan.state_bytes, np.uint8),
        }
        self._external = {
            each: np.empty(each.nbytes, np.uint8) for each in plan.program.callers_buffers
        }
        self._places = {
            item: at for at, item in enumerate(plan.program.body) if isinstance(item, Label)
        }
        self._ownership = Ownership(plan)
        self._is_proved = False
        """A program with no jumps makes the same calls every time, so one sound run proves all."""
        self._record: Record | None = None
        self.reset()
        if (store := plan.program.training_state) and store.data is not None:
            self.bytes_of(store)[:] = np.pad(store.data, (0, store.nbytes - store.data.size))

    def bytes_of(self, buffer: Buffer) -> Array:
        if buffer in self._external:
            return self._external[buffer]
        start = self.plan.offsets[buffer] if buffer.nbytes else 0
        return self._memory[buffer.storage][start : start + buffer.nbytes]

    def reset(self) -> None:
        for buffer in self.plan.reset_state:
            pattern = np.frombuffer(buffer.reset_pattern, np.uint8)
            self.bytes_of(buffer).reshape(-1, pattern.size)[:] = pattern

    def save_checkpoint(self) -> bytes:
        return checkpoint.sealed(self._training_state().tobytes())

    def restore_checkpoint(self, saved: bytes) -> None:
        state = self._training_state()
        state[:] = np.frombuffer(checkpoint.checked(saved, state.tobytes(), state.size), np.uint8)

    def _training_state(self) -> Array:
        assert self.plan.program.training_state is not None
        return self.bytes_of(self.plan.program.training_state)

    def invoke(
        self,
        inputs: Sequence[Array],
        observe: Observer | None = None,
        after_call: CallObserver | None = None,
    ) -> tuple[Array, ...]:
        program = self.plan.program
        # The arena is the caller's between inferences, so nothing may rely on what it held.
        for memory in (self._memory[Storage.ARENA], *self._external.values()):
            memory.fill(_JUNK)
        self._ownership = Ownership(self.plan)
        self.rows = ALL_ROWS
        self._record = Record() if observe else None
        for port, values in zip(program.inputs, inputs, strict=True):
            self.write(port.view, values)
            self._ownership.give(port.view.buffer, range(port.view.nbytes))
            self._note(Operand(port.view, Access.WRITE))
        place = 0
        while place < len(program.body):
            item, self.jump = program.body[place], None
            if isinstance(item, Step):
                self._run(item, after_call)
            elif isinstance(item, Stream):
                for step, self.rows in item.calls():
                    self._run(step, after_call)
                self.rows = ALL_ROWS
            elif isinstance(item, Boundary) and observe:
                observe(item)
            place = place + 1 if self.jump is None else self._places[self.jump]
        if not self._is_proved:
            for view in program.survivors:
                span = Operand(view, Access.READ).span(ALL_ROWS)
                self._ownership.require(view.buffer, span, "the caller")
            self._is_proved = not self._places
        return tuple(_value_in(self, port) for port in program.outputs)

    def value_of(self, port: Port) -> Array:
        """A copy of a tensor as it was written, even if it was streamed or since overwritten."""
        assert self._record is not None
        return _value_in(self._record if port.view.buffer.storage is Storage.ARENA else self, port)

    def _run(self, step: Step, after_call: CallObserver | None) -> None:
        if not self._is_proved:
            self._ownership.call(step, self.rows)
        try:
            # Overflow and NaN are results here, as they are on the device.
            with np.errstate(all="ignore"):
                step.kernel.simulate(self)
        except KernelError as error:
            raise StoppedError(error.status, " + ".join(map(str, step.origins))) from error
        for operand in step.operands:
            if operand.is_scratch:
                self.bytes_of(operand.view.buffer).fill(_JUNK)
            elif operand.is_written:
                self._note(operand)
        if after_call:
            after_call(step, self.rows)

    def _note(self, written: Operand) -> None:
        buffer = written.view.buffer
        if self._record is not None and buffer.storage is Storage.ARENA:
            self._record.copy_from(self, buffer, written.span(self.rows))


def _value_in(context: Context, port: Port) -> Array:
    """A copy of a tensor, in its actual shape."""
    values = context.read(port.view).copy()
    return actual_part(values, context.read(port.extents)) if port.extents else values


def actual_part(values: Array, shape: Array) -> Array:
    """The elements of a tensor whose size depends on data, which are packed at its start."""
    return values.ravel()[: math.prod(shape.tolist())].reshape(shape)


class StoppedError(InferenceError):
    def __init__(self, status: Status, place: str) -> None:
        super().__init__(
            f"The model stopped with status {status.value} in {place}: {status.meaning}.",
            "If the loop does end, raise --max-iterations."
            if status is Status.ITERATION_LIMIT
            else "Check that the input is one that the model was made for.",
        )
        self.status = status
