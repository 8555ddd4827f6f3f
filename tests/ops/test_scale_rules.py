"""Operators' scale rules, against TFLite's quantisation specification and their own lowering."""

import numpy as np
import pytest

from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.ops.registry import operators, weighted_operators


@pytest.mark.parametrize(
    ("operator", "dtype", "scale", "zero_point"),
    [
        ("SOFTMAX", DType.INT8, 1 / 256, -128),
        ("SOFTMAX", DType.UINT8, 1 / 256, 0),
        ("LOGISTIC", DType.INT8, 1 / 256, -128),
        ("LOGISTIC", DType.INT16, 1 / 32768, 0),
        ("TANH", DType.INT8, 1 / 128, 0),
        ("TANH", DType.UINT8, 1 / 128, 128),
        ("TANH", DType.INT16, 1 / 32768, 0),
    ],
)
def test_a_fixed_range_gives_the_standard_scale(operator, dtype, scale, zero_point):
    assert operators()[operator].scales.quantization(dtype) == Quantization.of(scale, zero_point)


@pytest.mark.parametrize("operator", weighted_operators())
def test_a_weighted_rule_points_at_the_inputs_of_the_int8_form(operator):
    rule = weighted_operators()[operator]
    form = next(each for each in operators()[operator].forms if each.output is DType.INT8)
    assert form.inputs[rule.source] is form.inputs[rule.weights] is DType.INT8
    assert form.inputs[rule.bias] == (DType.INT32, None)


def test_each_channel_is_quantised_by_its_own_scale_and_halves_go_away_from_zero():
    tensor = Tensor("", DType.INT4, (2, 3), Quantization.of([0.5, 2], [0, 1], axis=0))
    integers = tensor.quantize(np.array([[-0.25, 0.25, 1.1], [-3, 1, 4.9]]))
    assert integers.tolist() == [[-1, 1, 2], [-1, 2, 3]]
    stored = tensor.with_values(integers)
    assert stored.data.tobytes() == bytes([0x1F, 0xF2, 0x32])
    assert stored.dequantize(stored.values()).tolist() == [[-0.5, 0.5, 1], [-4, 2, 4]]
