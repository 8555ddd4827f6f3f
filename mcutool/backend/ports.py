"""Moves a program's inputs, outputs and state to where the caller was promised them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType
from mcutool.ir.graph.role import Role
from mcutool.ir.program import Buffer, Port, Program, Step, Storage, View
from mcutool.ir.program.buffers import WORD
from mcutool.ops.copy import Copy
from mcutool.ops.row_input import ReadRows
from mcutool.ops.strided import Strided
from mcutool.options.settings import Settings
from mcutool.samples.shapes import essential
from mcutool.support.errors import UsageError

_MOST_PLANES = 4


def arrange_ports(program: Program, settings: Settings) -> Program:
    if settings.row_input:
        program = _reading_rows(program)
    if settings.state == "reset":
        program = _without_recurrent_state(program)
    if settings.keep_inputs or settings.external_io:
        program = _keeping_inputs(program)
    return _with_external_ports(program) if settings.external_io else program


def _without_recurrent_state(program: Program) -> Program:
    """State that no inference inherits is ordinary arena memory, which is cleared first."""
    state = dict.fromkeys(each for step in program.steps for each in step.buffers(Storage.STATE))
    moved = {
        old: replace(old, storage=Storage.ARENA)
        for old in state
        if old.role is Role.MODEL and old.nbytes
    }
    program = _moved(program, moved)
    return replace(program, body=(*map(_clearing, moved.values()), *program.body))


def _clearing(buffer: Buffer) -> Step:
    dtype = DType.UINT8 if buffer.nbytes % WORD else DType.INT32
    value = np.frombuffer(buffer.reset_pattern * dtype.nbytes(), dtype.numpy)
    whole = View(buffer, dtype, (buffer.nbytes // dtype.nbytes(),))
    source = Strided.of(View.constant("cleared state", value), ()).broadcast(whole.shape)
    kernel = Copy.between(source, Strided.of(whole))
    return Step(kernel, kernel, ())


def _reading_rows(program: Program) -> Program:
    """A first step fills the input, and the scheduler may stream it into those that follow."""
    if not program.inputs or not program.inputs[0].view.size:
        raise UsageError("The model has no input to read by rows.", "Leave out --row-input.")
    first, *others = program.inputs
    rows, *within = essential(first.tensor.shape) or (1,)
    is_batch = first.tensor.rank == 4 and first.tensor.shape[0] > 1
    if len(within) == 2 and rows <= _MOST_PLANES < within[-1] and not is_batch:
        raise UsageError(
            f"The input {first.tensor.label} is {first.tensor.describe()}, with its channels "
            "first, so its rows are not as a camera delivers them.",
            "Add --channels-last, or leave out --row-input.",
        )
    supplied = _like(first.view, Storage.SUPPLIED)
    kernel = ReadRows.whole(supplied, first.view, rows)
    readers = (s for s in program.steps if first.view.buffer in s.buffers(Storage.ARENA))
    step = Step(kernel, kernel, next((each.origins for each in readers), ()))
    body = step, *program.body
    return replace(program, inputs=(replace(first, view=supplied), *others), body=body)


def _keeping_inputs(program: Program) -> Program:
    """An input gets a buffer to itself, and is copied if the steps write to the one it had."""
    written = {
        operand.view.buffer
        for step in program.steps
        for operand in step.operands
        if operand.is_written
    }
    inputs = tuple(
        port
        if port.view.is_whole and port.view.buffer not in written
        else replace(port, view=_like(port.view, Storage.ARENA))
        for port in program.inputs
    )
    copies = _copies([port.view for port in inputs], [port.view for port in program.inputs])
    return replace(program, inputs=inputs, body=(*copies, *program.body), keeps_inputs=True)


def _with_external_ports(program: Program) -> Program:
    """A buffer becomes the caller's for the first port that is all of it. Others get copies."""
    owners: dict[Buffer, int] = {}
    inputs, count = program.model_inputs, len(program.model_outputs)
    for number, port in enumerate((*inputs, *program.model_outputs)):
        if port.view.is_whole:
            owners.setdefault(port.view.buffer, number)
    program = _moved(program, {old: replace(old, storage=Storage.EXTERNAL) for old in owners})
    direct = set(owners.values())

    def delivered(number: int, port: Port) -> Port:
        view, extents = port.view, port.extents
        # Shapes are read through the model, so they stay in its arena.
        if extents and extents.buffer.storage is Storage.EXTERNAL:
            extents = _like(extents, Storage.ARENA)
        return Port(
            port.tensor, view if number in direct else _like(view, Storage.EXTERNAL), extents
        )

    outputs = (delivered(*each) for each in enumerate(program.model_outputs, len(inputs)))
    result = replace(program, outputs=(*outputs, *program.outputs[count:]))
    return replace(result, body=(*program.body, *_copies(program.results, result.results)))


def _like(view: View, storage: Storage) -> View:
    return View.allocate(view.buffer.name, view.dtype, view.shape, storage)


def _copies(sources: Sequence[View], targets: Sequence[View]) -> list[Step]:
    pairs = zip(sources, targets, strict=True)
    kernels = (
        Copy.whole(source, target) for source, target in pairs if source != target and target.size
    )
    return [Step(kernel, kernel, ()) for kernel in kernels]


def _moved(program: Program, buffers: dict[Buffer, Buffer]) -> Program:
    return program.with_views(lambda v: replace(v, buffer=buffers.get(v.buffer, v.buffer)))
