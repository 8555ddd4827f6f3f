import pytest

from mcutool.ir.graph.rounding import round_away
from mcutool.ops.fixedpoint import quantize_multiplier, rescale


@pytest.mark.parametrize(
    ("real", "parts"),
    [
        (0, (0, 0)),
        (0.5, (2**30, 0)),
        (3, (3 * 2**29, 2)),
        (1 - 2**-40, (2**30, 1)),
        (2**-33, (0, 0)),
    ],
)
def test_multipliers_split_into_fraction_and_exponent(real, parts):
    assert quantize_multiplier(real) == parts


def test_halves_round_away_from_zero():
    assert round_away([-2.5, -0.5, 0.49999999999999994, 0.5, 2.5]).tolist() == [-3, -1, 0, 1, 3]


def test_rescaling_rounds_twice():
    # By 1/4: 5 becomes 2.5, then 3, then 1.5, then 2. The first rounding is upward for negatives.
    assert rescale([5, -5, 6, -6], 2**30, -1).tolist() == [2, -1, 2, -2]


def test_a_left_shift_wraps():
    assert rescale(2**30 + 2, 2**30, 2) == 4
