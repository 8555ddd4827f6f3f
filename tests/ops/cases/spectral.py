from mcutool.ir.graph import DType
from tests.ops.cases import case


def complex_values(m):
    """LiteRT takes only powers of two."""
    signal = m.source((*m.shape(1, 2), 1, m.integer(1, 70)), DType.FLOAT32)
    return m.layer("RFFT2D", [signal, m.ints([1, 2 ** m.integer(1, 6)])], dtype=DType.COMPLEX64)


def parts_of(m, values):
    return [m.layer(each, [values], dtype=DType.FLOAT32) for each in ("REAL", "IMAG")]


@case("RFFT2D")
def transform(m, operator, form):
    return parts_of(m, complex_values(m))


@case("COMPLEX_ABS", "REAL", "IMAG")
def part(m, operator, form):
    return m.layer(operator, [complex_values(m)], dtype=DType.FLOAT32)
