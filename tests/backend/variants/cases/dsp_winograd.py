from dataclasses import replace

import numpy as np

from mcutool.backend.variants.dsp.winograd import WinogradDsp
from mcutool.ir.program import View
from mcutool.ops.window import Axis, Window
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import Case, Values, layer, same


def _axis(random, longest):
    size = int(random.integers(1, longest + 1))
    if random.integers(2):
        return same(size, 3)
    output, padding = max(size + int(random.integers(-2, 4)), 1), int(random.integers(-1, 5))
    return Axis(input=size, output=output, taps=3, padding=padding)


@calls_of(WinogradDsp)
def random_layers(_):
    random = np.random.default_rng(0)
    for seed in range(32):
        channels = int(random.choice([8, 9, 10, 11, 16, 35])), int(random.integers(1, 6))
        batches = int(random.integers(1, 3))
        window, rows = Window.whole(batches, _axis(random, 9), _axis(random, 19), channels), None
        if random.integers(2):
            # As a stream calls it: on one row or a few, in line buffers that wrap.
            count, first = int(random.integers(1, 7)), int(random.integers(window.y.output))
            window = replace(window, input_rows_held=count + 2, output_rows_held=count)
            rows = range(first, first + count)
        case = Case(window, 1, list(Values)[seed % len(Values)], seed, rows, nibbles=seed % 5 == 4)
        yield Call(case.kernel(), case, rows)


@calls_of(WinogradDsp)
def limits(_):
    """The most channels, and the deepest layer with the largest terms and sums."""
    wide, deep = layer(same(1, 3), same(4, 3), 8, 1365), layer(same(4, 3), same(4, 3), 128, 2)
    yield Call(wide.kernel(), wide)
    weights = np.repeat(np.array([-128, 127], np.int8), 9 * 128).reshape(2, 3, 3, 128)
    kernel = replace(deep.kernel(), weights=View.constant("weights", weights), input_zero_point=0)
    scale = replace(kernel.requantization, shifts=np.full(2, -18, np.int8))
    yield Call(replace(kernel, requantization=scale), deep)
