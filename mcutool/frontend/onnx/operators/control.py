"""If and Loop. What a nested graph reads from outside itself becomes its arguments."""

from collections.abc import Sequence
from dataclasses import replace

import onnx

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.protos import captures
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.control import IfOptions
from mcutool.transforms.loops import LoopBuilder, parameters_like


def _captured(node: Node) -> dict[str, OnnxValue]:
    values = {name: node.environment.lookup(name) for name in captures(node.proto)}
    return {name: value for name, value in values.items() if not value.is_constant}


def _inside(captured: dict[str, OnnxValue], tensors: Sequence[Tensor]) -> dict[str, OnnxValue]:
    pairs = zip(captured.items(), tensors, strict=True)
    return {name: replace(value, tensor=tensor) for (name, value), tensor in pairs}


@converts("If", folds=False)
def _if(node: Node, b: OnnxBuilder) -> Sequence[OnnxValue]:
    environment, branches = node.environment, [node.get("then_branch"), node.get("else_branch")]
    if node.x.is_constant:
        return environment.inline(branches[0 if node.x.array.item() else 1], {}, b)
    captured = _captured(node)
    arguments = [value.tensor for value in captured.values()]

    def convert(branch: onnx.GraphProto, role: str) -> Graph:
        inner, parameters = OnnxBuilder(), parameters_like(arguments)
        results = environment.inline(branch, _inside(captured, parameters), inner)
        inner.begin(None, "result")
        outputs = tuple(inner.copy(inner.arranged(inner.plain(each))) for each in results)
        return Graph(environment.graph_name(role), parameters, outputs, tuple(inner.layers))

    first, second = map(convert, branches, ("then", "else"))
    options = IfOptions(then_subgraph=first, else_subgraph=second)
    condition = b.arranged(node.x, shape=(1,))
    results = b.add(Layer("IF", (condition, *arguments), first.outputs, options))
    return list(map(OnnxValue.of, results))


@converts("Loop", folds=False)
def _loop(node: Node, b: OnnxBuilder) -> Sequence[OnnxValue]:
    graph, captured, limit, go_on = node.get("body"), _captured(node), *map(node.optional, (0, 1))
    carried = [b.arranged(b.plain(each)) for each in map(node.input, range(2, len(node.inputs)))]
    true = OnnxValue.constant(True)
    counter_name, condition_name, *names = (each.name for each in graph.input)
    count = (
        b.arranged(b.retyped(_at_most_int32(b, limit), DType.INT32), shape=()) if limit else None
    )
    inner = OnnxBuilder()
    inner.begin(None, "loop")
    loop = LoopBuilder(inner, carried, [value.tensor for value in captured.values()])
    values = _inside(captured, loop.invariants) | dict(
        zip(names, map(OnnxValue.of, loop.carried), strict=True)
    )
    values[counter_name] = inner.retyped(OnnxValue.of(loop.counter), DType.INT64)
    values[condition_name] = true  # Or the body would not be running.
    again, *results = node.environment.inline(graph, values, inner)
    inner.begin(None, "result")
    tensors = [inner.arranged(inner.plain(each)) for each in results]
    # Without a first condition, the body's own is ignored.
    conditions = None
    if go_on and not all(each.is_constant and each.array.all() for each in (go_on, again)):
        conditions = b.arranged(go_on, shape=()), inner.arranged(again, shape=())
    name = node.environment.graph_name("loop")
    final = loop.finish(
        b, name, count, tensors[: len(carried)], tensors[len(carried) :], conditions
    )
    return list(map(OnnxValue.of, final))


def _at_most_int32(b: OnnxBuilder, limit: OnnxValue) -> OnnxValue:
    """Exporters write the largest int64 for a loop that only its condition ends."""
    most = DType.INT32.limits[1]
    if limit.is_constant:
        return OnnxValue.constant(limit.array.clip(0, most))
    return b.elementwise("MAXIMUM", b.elementwise("MINIMUM", limit, most), 0)
