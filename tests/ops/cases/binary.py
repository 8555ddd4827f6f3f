from tests.ops.cases import case
from tests.support import layers


def broadcast_shapes(m, most_rank=6):
    """Two shapes, either of which may lack leading axes or have size 1 where the other does not."""
    full = m.shape(1, most_rank, 3)

    def reduced():
        return tuple(m.choice(1, size) for size in full[m.integer(0, len(full)) :])

    return m.choice((full, full), (full, reduced()), (reduced(), full), (reduced(), reduced()))


@case("ADD")
def add(m, operator, form):
    left, right = broadcast_shapes(m)
    return layers.add(m, m.source(left, form.output), m.operand(right, form.output))
