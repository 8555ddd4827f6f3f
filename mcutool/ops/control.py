"""IF, WHILE and CALL_ONCE. Nested graphs are laid out in line, between jumps, in the one arena."""

from collections.abc import Sequence

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Shape, Tensor
from mcutool.ir.graph.control import CallOnceOptions, IfOptions, WhileOptions
from mcutool.ir.program import Buffer, Context, Kernel, Label, Storage, View
from mcutool.ir.program.status import KernelError, Status
from mcutool.ir.program.struct import Input, Updated
from mcutool.ops.copy import Copy
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import STORABLE, Form
from mcutool.ops.refusal import InvalidLayerError, UnsupportedLayerError, require
from mcutool.ops.region import UPDATES
from mcutool.ops.registry import operator

_ARGUMENT = (*STORABLE, DType.RESOURCE)


class Jump(Kernel):
    source = "kernels/control.h"
    always_jumps = True

    target: Label

    def simulate(self, context: Context) -> None:
        context.jump = self.target


class JumpUnless(Kernel):
    source = "kernels/control.h"

    condition: Input
    target: Label

    def simulate(self, context: Context) -> None:
        if not context.read(self.condition).item():
            context.jump = self.target


class CountRound(Kernel):
    source = "kernels/control.h"

    rounds: Updated
    limit: int

    def simulate(self, context: Context) -> None:
        rounds = context.read(self.rounds).item()
        if rounds >= self.limit:
            raise KernelError(Status.ITERATION_LIMIT)
        context.write(self.rounds, rounds + 1)


def _present(graph: Graph | None) -> Graph:
    if graph is None:
        raise InvalidLayerError("it does not say which graph to run")
    return graph


def _require_alike(tensors: Sequence[Tensor], others: Sequence[Tensor], what: str) -> None:
    """Values cross from graph to graph as bytes, so they must mean the same on both sides."""
    require(len(tensors) == len(others), f"{what} differ in number")
    for one, other in zip(tensors, others, strict=True):
        require(one.dtype is other.dtype, f"{what} differ in type at {one.name!r}")
        if one.shape != other.shape:
            raise UnsupportedLayerError(
                f"{what} differ in shape: {one.describe()} and {other.describe()} at {one.name!r}"
            )
        if one.quantization and other.quantization and one.quantization != other.quantization:
            raise UnsupportedLayerError(f"{what} differ in quantisation at {one.name!r}")


def _call(emit: Emitter, graph: Graph, arguments: Sequence[View]) -> list[View]:
    for parameter, argument in zip(graph.inputs, arguments, strict=True):
        emit.bind(parameter, argument)
    emit.graph(graph)
    return [emit.view(tensor) for tensor in graph.outputs]


def _assign(emit: Emitter, targets: Sequence[View], values: Sequence[View]) -> None:
    """A parallel copy: a value that lies in one of the targets is saved first."""
    moves = [(to, value) for to, value in zip(targets, values, strict=True) if to != value]
    overwritten = {to.buffer for to, _ in moves}
    safe = []
    for to, value in moves:
        if to.dtype is DType.RESOURCE:
            raise UnsupportedLayerError("it chooses among variables at run time")
        aside = emit.temporary("swap", to.dtype, to.shape) if value.buffer in overwritten else value
        if aside is not value:
            emit(Copy.whole(value, aside))
        safe.append((to, aside))
    for to, value in safe:
        if to.size:
            emit(Copy.whole(value, to))


def _branches(layer: Layer) -> tuple[Graph, Graph]:
    options = layer.options_as(IfOptions)
    return _present(options.then_subgraph), _present(options.else_subgraph)


def _if_shapes(layer: Layer) -> list[Shape]:
    require(layer.input(0).size == 1, "its condition must be one value")
    first, second = _branches(layer)
    for branch in (first, second):
        _require_alike(layer.operands[1:], branch.inputs, "its inputs and a branch's")
    _require_alike(first.outputs, second.outputs, "its branches' outputs")
    return [tensor.shape for tensor in first.outputs]


@operator(
    "IF",
    forms=[Form((DType.BOOL, (*_ARGUMENT, None)), STORABLE, variadic=True)],
    shapes=_if_shapes,
    note="Both branches must give the same shapes.",
)
def lower_if(layer: Layer, emit: Emitter) -> None:
    condition, *arguments = map(emit.view, layer.operands)
    first, second = _branches(layer)
    _require_alike(layer.outputs, first.outputs, "its outputs and its branches'")
    results = [emit.view(tensor) for tensor in layer.outputs]
    otherwise, end = Label(), Label()
    emit(JumpUnless(condition=condition, target=otherwise))
    _assign(emit, results, _call(emit, first, arguments))
    emit(Jump(target=end))
    emit.body.append(otherwise)
    _assign(emit, results, _call(emit, second, arguments))
    emit.body.append(end)


def _loop(layer: Layer) -> tuple[Graph, Graph]:
    options = layer.options_as(WhileOptions)
    return _present(options.cond_subgraph), _present(options.body_subgraph)


def _is_updated_in_place(body: Graph, before: Tensor, after: Tensor) -> bool:
    """Whether a round only writes part of a value, and nothing else reads what that was before."""
    readers = [layer for layer in body.layers for each in layer.operands if each is before]
    return (
        len(readers) == 1
        and readers[0].operator in UPDATES
        and (readers[0].input(0), readers[0].output) == (before, after)
        and before not in body.outputs
        and body.outputs.count(after) == 1
    )


def _while_shapes(layer: Layer) -> list[Shape]:
    condition, body = _loop(layer)
    verdicts = [(tensor.dtype, tensor.size) for tensor in condition.outputs]
    require(verdicts == [(DType.BOOL, 1)], "its condition must give one bool")
    _require_alike(layer.operands, condition.inputs, "its inputs and its condition's")
    _require_alike(layer.operands, body.inputs, "its inputs and its body's")
    _require_alike(body.outputs, body.inputs, "its body's outputs and inputs")
    return [tensor.shape for tensor in layer.operands]


@operator(
    "WHILE",
    forms=[Form((_ARGUMENT,), _ARGUMENT, variadic=True)],
    shapes=_while_shapes,
    note="Values keep their shapes from round to round. `--max-iterations` limits the rounds.",
)
def lower_while(layer: Layer, emit: Emitter) -> None:
    condition, body = _loop(layer)
    _require_alike(layer.outputs, layer.operands, "its outputs and inputs")
    initial = [emit.view(tensor) for tensor in layer.operands]
    for result, value, before, after in zip(
        layer.outputs, initial, body.inputs, body.outputs, strict=True
    ):
        if before is after:  # The loop never changes it, so it stays where it is.
            emit.bind(result, value)
    carried = [emit.view(tensor) for tensor in layer.outputs]
    rounds = emit.temporary("rounds", DType.INT32, ())
    _assign(emit, [*carried, rounds], [*initial, View.constant("zero", np.zeros((), np.int32))])
    top, end = Label(), Label()
    emit.body.append(top)
    emit(JumpUnless(condition=_call(emit, condition, carried)[0], target=end))
    emit(CountRound(rounds=rounds, limit=emit.max_iterations))
    for before, after, view in zip(body.inputs, body.outputs, carried, strict=True):
        if _is_updated_in_place(body, before, after):
            emit.bind(after, view)
    _assign(emit, carried, _call(emit, body, carried))
    emit(Jump(target=top))
    emit.body.append(end)


@operator(
    "CALL_ONCE",
    forms=[Form((), ())],
    shapes=lambda _: [],
    note="Runs in the first inference after each reset.",
)
def lower_call_once(layer: Layer, emit: Emitter) -> None:
    graph = _present(layer.options_as(CallOnceOptions).init_subgraph)
    require(not graph.inputs and not graph.outputs, "its graph must take and give nothing")
    # Several layers may name one graph, which still runs once.
    flag = Buffer(f"{graph.name} is due", Storage.STATE, 1, reset_pattern=b"\1")
    is_due = emit.shared(graph.name, View(flag, DType.BOOL, ()))
    end = Label()
    emit(JumpUnless(condition=is_due, target=end))
    emit.graph(graph)
    emit(Copy.whole(View.constant("false", np.zeros((), bool)), is_due))
    emit.body.append(end)
