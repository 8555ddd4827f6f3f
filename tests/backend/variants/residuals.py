"""Puts a random addition after a convolution."""

from dataclasses import fields

from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.binary.quantized import Term
from mcutool.ops.conv_add import Addition, ConvAdd
from mcutool.ops.quantization import Range, Scale


def with_addition(conv, random):
    *scales, output_scale = random.uniform(0.2, 2, 3)
    *zero_points, zero_point = random.integers(-128, 128, 3).tolist()
    result_term, addend_term = (
        Term(zero_point=zero, headroom_bits=20, scale=Scale.of(scale / 2 / max(scales)))
        for scale, zero in zip(scales, zero_points, strict=True)
    )
    low, high = [(-128, 127), (zero_point, 127), (-90, 70)][random.integers(3)]
    return ConvAdd(
        **{field.name: getattr(conv, field.name) for field in fields(conv)},
        addend=View.allocate("addend", DType.INT8, conv.output.shape),
        addend_rows_held=conv.window.output_rows_held,
        addition=Addition(
            result_term=result_term,
            addend_term=addend_term,
            scale=Scale.of(2 * max(scales) / output_scale / 2**20),
            zero_point=zero_point,
            range=Range(low=low, high=high),
        ),
    )
