"""Adds branches, loops and variables to a Maker. Bodies are functions of a Maker and tensors."""

from dataclasses import replace

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.control import IfOptions, WhileOptions
from mcutool.ir.graph.options import VarHandleOptions
from tests.helpers.maker import Maker


def nested(m, name):
    inner = Maker(m.integer(0, 2**31))
    inner.name = name
    return inner


def graph_of(m, name, arguments, body):
    inner = nested(m, name)
    parameters = [inner.input(t.shape, t.dtype, t.quantization) for t in arguments]
    return inner.finish(*body(inner, *parameters))


def _results(m, operator, inputs, options, like):
    prefix = f"{operator.lower()}_{m.integer(0, 10**6)}"
    outputs = tuple(replace(t, name=f"{prefix}:{n}", data=None) for n, t in enumerate(like))
    m.append(Layer(operator, tuple(inputs), outputs, options))
    return outputs


def branch(m, condition, arguments, then, otherwise):
    first, second = graph_of(m, "then", arguments, then), graph_of(m, "else", arguments, otherwise)
    options = IfOptions(then_subgraph=first, else_subgraph=second)
    return _results(m, "IF", [condition, *arguments], options, first.outputs)


def loop(m, values, condition, body):
    options = WhileOptions(
        cond_subgraph=graph_of(m, "condition", values, condition),
        body_subgraph=graph_of(m, "body", values, body),
    )
    return _results(m, "WHILE", values, options, values)


def repeat(m, rounds, values, body):
    """Runs `body` as many times as the int32 tensor `rounds` says."""
    return loop(
        m,
        [rounds, *values],
        lambda n, left, *_: [n.layer("GREATER", [left, n.ints([0])], dtype=DType.BOOL)],
        lambda n, left, *rest: [n.layer("SUB", [left, n.ints([1])]), *body(n, *rest)],
    )[1:]


def handle(m, name):
    result = Tensor(f"{name} handle", DType.RESOURCE, ())
    m.append(Layer("VAR_HANDLE", (), (result,), VarHandleOptions(shared_name=name)))
    return result


def read(m, name, result):
    m.append(Layer("READ_VARIABLE", (handle(m, name),), (result,)))
    return result


def assign(m, name, value):
    m.append(Layer("ASSIGN_VARIABLE", (handle(m, name), value), ()))
