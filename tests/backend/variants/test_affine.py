import numpy as np

from mcutool.backend.variants.affine import fit_affine
from mcutool.ir.graph import DType
from mcutool.ops.binary.plain import Arithmetic
from tests.backend.variants.cases.dsp_elementwise import draw_add, pick


def test_most_sums_have_a_plane_and_it_is_exact_for_every_pair_of_inputs():
    random, found = np.random.default_rng(1), 0
    for _ in range(100):
        dtype = pick(random, DType.INT8, DType.UINT8)
        kernel = draw_add(random, dtype, pick(random, Arithmetic.ADD, Arithmetic.SUB))
        if affine := fit_affine(kernel):
            found += 1
            left, right = np.indices((256, 256), np.int64) - 128
            sums = (affine.left_slope * left >> 8) + (affine.right_slope * right >> 8)
            steps = (sums + affine.intercept).astype(np.int32) >> affine.fraction_bits
            offset = 128 + dtype.limits[0]
            expected = kernel.combine(left + offset, right + offset)
            np.testing.assert_array_equal(kernel.range.apply(steps), expected, str(kernel))
    assert found >= 80
