import numpy as np

from mcutool.backend.variants.mve.binary import AddMve, MulMve
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.binary.plain import Arithmetic
from mcutool.ops.binary.quantized import Add, Mul, Term
from mcutool.ops.quantization import Range, Scale
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of

_SHAPES = [((n,), (n,)) for n in (1, 3, 4, 130, 401)] + [
    ((9, 7), (7,)),
    ((6,), (11, 6)),
    ((67,), (1,)),
    ((5, 1), (5, 18)),
]


def _zero_point(random):
    return int(random.choice([-128, 127, *random.integers(-60, 60, 4)]))


def _factor(random, exponent):
    """Near 2**`exponent`. Those of few bits meet ties often."""
    return 2.0**exponent * random.choice([1, 1.5, 1.25, *random.uniform(1, 2, 2)])


def _calls(kernel, parameters):
    random = np.random.default_rng(0)
    for index, shapes in enumerate(_SHAPES * 6):
        left, right = (View.allocate("operand", DType.INT8, shape) for shape in shapes)
        shape = np.broadcast_shapes(*shapes)
        in_place = index % 2 and left.shape == shape
        output = left if in_place else View.allocate("output", DType.INT8, shape)
        zero_point, narrow = _zero_point(random), sorted(random.integers(-128, 128, 2).tolist())
        low, high = [(-128, 127), (-128, 127), (zero_point, 127), narrow][random.integers(4)]
        ending = {"output_zero_point": zero_point, "range": Range(low=low, high=high)}
        yield Call(kernel.over(left, right, output, **ending, **parameters(random)), index)


@calls_of(AddMve)
def sums(_):
    def parameters(random):
        # The least factors leave so few bits that a term's own rounding shows in the output.
        exponent = random.choice([-2, -2, -3, -21, -22])

        def term():
            factor = random.choice([0, 2.0**exponent, *[_factor(random, exponent)] * 6])
            return Term(zero_point=_zero_point(random), headroom_bits=20, scale=Scale.of(factor))

        return {
            "operation": [Arithmetic.ADD, Arithmetic.SUB][random.integers(2)],
            "left_term": term(),
            "right_term": term(),
            "output_scale": Scale.of(_factor(random, -22 - exponent)),
        }

    return _calls(Add, parameters)


@calls_of(MulMve)
def products(_):
    def parameters(random):
        return {
            "left_zero_point": _zero_point(random),
            "right_zero_point": _zero_point(random),
            "output_scale": Scale.of(_factor(random, random.choice([-40, -8, -7, -6, -2, -1, 20]))),
        }

    return _calls(Mul, parameters)
