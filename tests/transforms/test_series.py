"""A 1-D network costs the same, and answers the same, whichever axis it lies on."""

import numpy as np
import pytest

import mcutool


def network(is_column, dtype):
    weights = np.random.default_rng(0).standard_normal
    b = mcutool.ModelBuilder("series")

    def along(size, other=1):
        return (size, other) if is_column else (other, size)

    x = b.input((1, *along(64), 6), dtype=dtype)
    options = {"filter_layout": "OIHW", "dtype": dtype}
    x = b.conv2d(
        x, weights((8, 6, *along(5))), padding=along((3, 1), 0), stride=along(2), **options
    )
    y = b.depthwise_conv2d(
        x, weights((8, 1, *along(3))), padding="same", dilation=along(2), **options
    )
    return b.finish(b.flatten(b.max_pool2d(b.add(x, y, dtype=dtype), along(3), stride=along(2))))


@pytest.mark.parametrize("dtype", ["float32", mcutool.Quantized(0.2)])
def test_either_axis_costs_and_gives_the_same(dtype):
    models = [network(is_column, dtype) for is_column in (False, True)]
    row, column = (mcutool.profile(each, board="nrf52", on="emulator").cycles for each in models)
    assert row == column
    sample = np.random.default_rng(1).standard_normal(64 * 6, np.float32)
    plain = mcutool.Settings(passes=False)
    expected = mcutool.run(models[0], sample.reshape(1, 1, 64, 6), settings=plain)
    for model in models:
        actual = mcutool.run(
            model, sample.reshape(model.inputs[0].shape), on="emulator", board="nrf52"
        )
        np.testing.assert_allclose(actual, expected, atol=1e-4)
