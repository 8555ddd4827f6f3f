from mcutool.graph.options import ReshapeOptions
from tests.ops.cases import case


@case("RESHAPE")
def reshape(m, operator, form):
    source = m.source(m.shape(), form.output)
    shape = m.random.permutation(source.shape).tolist()
    if m.flip():
        shape[m.integer(0, len(shape) - 1)] = -1
    if m.flip():
        return m.layer(operator, [source], ReshapeOptions(new_shape=tuple(shape)))
    return m.layer(operator, [source, m.ints(shape)])
