import numpy as np

from mcutool.ir.graph import DType, Layer, Tensor
from mcutool.ir.graph.control import CallOnceOptions
from mcutool.ops.forms import choices
from tests.helpers import flow, layers
from tests.ops.cases import case, formula


@case("IF")
def branch(m, operator, form):
    shape = m.shape()
    x, y = m.source(shape, DType.FLOAT32), m.source(shape, DType.FLOAT32)
    return flow.branch(
        m,
        m.source((1,), DType.BOOL),
        [x, y],
        lambda n, a, b: [layers.add(n, a, b), layers.softmax(n, b)],
        lambda n, a, b: [layers.softmax(n, a), layers.add(n, a, a)],
    )


@case("WHILE")
def loop(m, operator, form):
    shape = m.shape()
    values = [m.source(shape, DType.FLOAT32) for _ in range(2)]
    rounds = m.source((1,), DType.INT32, low=0, high=4)
    return flow.repeat(
        m, rounds, values, lambda n, a, b: [layers.softmax(n, b), layers.add(n, a, b)]
    )


@case("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")
def delay(m, operator, form):
    """Gives the previous sample, and at first a constant."""
    dtype = m.choice(DType.FLOAT32, DType.INT32)
    source = m.source(m.shape(), dtype)
    name, start = f"last {source.name}", flow.nested(m, f"start {source.name}")
    flow.assign(start, name, start.constant(m.values(source.shape, dtype), dtype))
    m.append(Layer("CALL_ONCE", (), (), CallOnceOptions(init_subgraph=start.finish())))
    previous = flow.read(m, name, Tensor(f"previous {source.name}", dtype, source.shape))
    flow.assign(m, name, source)
    return previous


@case("DYNAMIC_UPDATE_SLICE")
def update(m, operator, form):
    whole = m.source(m.shape(), form.output)
    part = m.source(tuple(m.integer(1, n) for n in whole.shape), form.output, whole.quantization)
    start = m.operand((whole.rank,), m.choice(*choices(form.inputs[2])), low=-1, high=4)
    return m.layer(operator, [whole, part, start])


@formula("DYNAMIC_UPDATE_SLICE")
def update_formula(layer, whole, part, start):
    corner = np.clip(start, 0, np.subtract(whole.shape, part.shape))
    result = whole.copy()
    for index in np.ndindex(part.shape):
        result[tuple(corner + index)] = part[index]
    return result
