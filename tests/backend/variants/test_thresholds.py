"""The two-instruction requantisation, against the reference at every sum that a layer can reach."""

from dataclasses import replace

import numpy as np
import pytest

from mcutool.backend.variants import thresholds
from mcutool.backend.variants.packing import Channels
from mcutool.backend.variants.thresholds import FINE_BITS, fit_scales
from mcutool.ir.program import View
from mcutool.ops.quantization import Range
from tests.backend.variants.convolutions import POINT, Values, layer


def kernel_of(seed, channels=6, **changes):
    return replace(layer(POINT, POINT, 4, channels), seed=seed, relu=True, **changes).kernel()


def assert_equal_at_every_sum(kernel, bits, scales):
    channels, to = Channels.of(kernel), kernel.requantization
    reach = 127 * np.abs(channels.weights).sum(axis=(1, 2, 3))
    products = np.clip(np.arange(-reach.max(), reach.max() + 1)[:, None], -reach, reach)
    sums = ((products * scales.keeps_weights << bits) + scales.starts).astype(np.int32)
    raised = ((sums * scales.multipliers >> 32) + scales.addends).astype(np.int32)
    outputs = to.range.apply(raised >> scales.shift + bits)
    np.testing.assert_array_equal(outputs, to.apply(products + channels.biases))
    assert not scales.addends[bits >= FINE_BITS].any()


@pytest.mark.parametrize("values", Values)
@pytest.mark.parametrize("pair", [(8, 0), (6, 6), (12, 12)])
def test_what_fits_gives_the_references_output_for_every_sum(values, pair):
    fitted = 0
    for seed in range(40 if values is Values.WILD else 4):
        channels = 1 if values is Values.WILD else 4
        kernel = kernel_of(seed, channels, values=values, nibbles=pair[0] == 12)
        if scales := fit_scales(kernel, bits := np.resize(pair, channels)):
            assert_equal_at_every_sum(kernel, bits, scales)
            fitted += 1
    assert fitted


def test_nearly_all_layers_with_a_relu_fit():
    bits = np.resize([8, 0], 32)
    assert sum(bool(fit_scales(kernel_of(seed, 32), bits)) for seed in range(20)) >= 19


def test_sums_that_may_wrap_do_not_fit():
    kernel = kernel_of(0, 1)
    bias = View.constant("bias", np.array([2**31 - 1], np.int32))
    assert fit_scales(kernel, np.array([8]))
    assert not fit_scales(replace(kernel, bias=bias, input_zero_point=0), np.array([8]))


def test_halves_that_round_away_from_zero_on_both_sides_do_not_fit():
    kernel = kernel_of(0, 1)
    to = replace(
        kernel.requantization,
        multipliers=np.array([2**30], np.int32),
        shifts=np.array([-2], np.int8),
        zero_point=0,
        range=Range(low=-128, high=127),
    )
    kernel = replace(kernel, requantization=to, bias=None, input_zero_point=0)
    assert not fit_scales(kernel, np.array([8]))


def test_the_search_for_a_start_finds_the_first():
    random = np.random.default_rng(0)
    for step, modulus, low, width in random.integers(
        [0, 1, -99, 0], [99, 64, 99, 4], (500, 4)
    ).tolist():
        hits = (count for count in range(modulus) if (count * step - low) % modulus <= width)
        assert thresholds._first_multiple_in(step, modulus, low, low + width) == next(hits, None)


def test_a_range_of_one_output_fits():
    kernel, bits = kernel_of(0), np.resize([8, 0], 6)
    to = replace(kernel.requantization, range=Range(low=5, high=5))
    kernel = replace(kernel, requantization=to)
    assert_equal_at_every_sum(kernel, bits, fit_scales(kernel, bits))


@pytest.mark.parametrize("field", ["starts", "multipliers", "addends"])
def test_the_proof_rejects_scales_that_are_a_little_off(field):
    kernel, bits = kernel_of(0), np.resize([8, 0], 6)
    search = thresholds._ScaleSearch.of(Channels.of(kernel), kernel.requantization, bits)
    scales = search.fit()
    wrong = getattr(scales, field).copy()
    wrong[1] += abs(wrong[1]) // 100 + 16
    assert search._proves(scales)
    assert not search._proves(replace(scales, **{field: wrong}))


def test_the_proof_rejects_wrong_thresholds():
    kernel, bits = kernel_of(0), np.resize([8, 0], 6)
    search = thresholds._ScaleSearch.of(Channels.of(kernel), kernel.requantization, bits)
    channels = replace(search.channels, biases=search.channels.biases + 1)
    assert not replace(search, channels=channels)._proves(search.fit())
