"""Int8 convolutions drawn at random, with the values that break fixed-point arithmetic."""

import enum
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from mcutool.ir.graph import DType, storage
from mcutool.ir.graph.options import Padding
from mcutool.ir.program import View
from mcutool.ops.conv import Conv
from mcutool.ops.quantization import Range, Requantization
from mcutool.ops.window import Axis, Window
from tests.backend.variants.bench import Call

POINT = Axis(input=1, output=1)


class Values(enum.Enum):
    TYPICAL = enum.auto()
    """Outputs spread over their range, so that every weight matters."""
    TIES = enum.auto()
    """Small sums and factors of 1/2 to 1/16, so that both roundings often meet a half."""
    EXTREME = enum.auto()
    """Weights at the ends of int8."""
    WILD = enum.auto()
    """Sums that wrap, and factors from zero to 2**30."""


@dataclass(frozen=True)
class Case:
    window: Window
    groups: int = 1
    values: Values = Values.TYPICAL
    seed: int = 0
    rows: range | None = None
    """The output rows to ask for, if not all."""
    nibbles: bool = False
    """Whether the weights are int4."""
    relu: bool = False
    """Whether no output may be below the zero point. Otherwise the range is drawn."""

    def kernel(self) -> Conv:
        window, random = self.window, np.random.default_rng(self.seed)
        channels = window.output_channels
        shape = channels, window.y.taps, window.x.taps, window.input_channels // self.groups
        per_channel = bool(random.integers(3))
        weights, bias, multipliers, shifts = _constants(self.values, shape, random)
        if self.nibbles and self.values is not Values.TIES:
            weights, shifts = weights >> 4, shifts + 4 * (self.values is not Values.WILD)
        scales = slice(None if per_channel else 1)
        zero_point = _zero_point(random)
        narrow = sorted(random.integers(-128, 128, 2).tolist())
        low, high = [(-128, 127), (-128, 127), (zero_point, 127), narrow][random.integers(4)]
        if self.relu:
            zero_point = min(zero_point, 100) if self.seed % 4 == 3 else -128
            low, high = zero_point, 127 - 20 * (self.seed % 5 == 4)
        input_shape = window.input_rows_held, window.x.input, window.input_channels
        output_shape = window.output_rows_held, window.x.output, channels
        return Conv(
            input=View.allocate("input", DType.INT8, input_shape),
            output=View.allocate("output", DType.INT8, output_shape),
            window=window,
            weights=weights_view(weights, DType.INT4 if self.nibbles else DType.INT8),
            bias=View.constant("bias", bias.astype(np.int32)) if random.integers(8) else None,
            groups=self.groups,
            input_zero_point=_zero_point(random),
            weight_zero_points=None,
            requantization=Requantization(
                multipliers=multipliers[scales].astype(np.int32),
                shifts=shifts[scales].astype(np.int8),
                per_channel=per_channel,
                zero_point=zero_point,
                range=Range(low=low, high=high),
            ),
        )


def weights_view(values, dtype):
    stored = storage.pack(values.astype(np.int8), dtype)
    return replace(View.constant("weights", stored), dtype=dtype, shape=values.shape)


def same(size, taps, stride=1, dilation=1):
    return Axis.of(size, taps, stride, dilation, Padding.SAME)


def layer(y, x, inputs, outputs, groups=1):
    return Case(Window.whole(1, y, x, (inputs, outputs)), groups)


def calls(strategy, *fixed, count=100):
    """Every third of the drawn layers has int4 weights, and every second a ReLU."""
    drawn = enumerate(draw_examples(strategy, count))
    cases = *(replace(case, nibbles=n % 3 == 2, relu=n % 2 == 0) for n, case in drawn), *fixed
    return [Call(case.kernel(), case, case.rows) for case in cases]


def _zero_point(random):
    return int(random.choice([-128, 0, 127, *random.integers(-100, 100, 5)]))


def _constants(values, shape, random):
    channels, depth = shape[0], np.prod(shape[1:])
    weights = random.integers(-127, 128, shape)
    bias = random.integers(-5000, 5000, channels)
    multipliers = random.integers(2**30, 2**31, channels)
    shifts = -7 - int(np.log2(depth) / 2) - random.integers(3, size=channels)
    if values is Values.TIES:
        weights = random.choice([-1, 1], shape) * (random.random(shape) < 2 / depth)
        bias, multipliers = bias // 100, np.full(channels, 2**30)
        shifts = -random.integers(random.integers(2), 4, channels)
    elif values is Values.EXTREME:
        weights, shifts = random.choice([-128, -127, 127], shape), shifts - 1
    elif values is Values.WILD:
        bias = random.choice([-(2**31), 2**31 - 1, 2**30, 0, *bias], channels)
        multipliers = random.choice([0, 2**30, 2**31 - 1, *multipliers[:2]], channels)
        shifts = random.choice([-31, -30, -25, -24, -9, -1, 0, 1, 7, 30], channels)
    return weights, bias, multipliers, shifts


@st.composite
def _axes(draw, longest, most_taps, padded=True):
    taps, stride = draw(st.integers(1, most_taps)), draw(st.sampled_from([1, 1, 2, 3]))
    dilation, padding = draw(st.sampled_from([1, 1, 2, 3])), draw(st.sampled_from(Padding))
    least = (taps - 1) * dilation + 1 if padding is Padding.VALID else 1
    axis = Axis.of(least + draw(st.integers(0, longest)), taps, stride, dilation, padding)
    if not padded or draw(st.integers(0, 2)):
        return axis
    # As a folded PAD or a transposed convolution leaves it: negative, or wider than the window.
    return replace(
        axis, padding=draw(st.integers(-3, 7)), output=axis.output + draw(st.integers(0, 5))
    )


@st.composite
def _cases(draw, y, x, channels, groups=1):
    window = Window.whole(draw(st.integers(1, 2)), draw(y), draw(x), channels)
    rows = None
    if draw(st.booleans()):
        # As a stream calls it: on a few rows, in line buffers that wrap.
        reach = (window.y.taps - 1) * window.y.dilation + 1
        window = replace(
            window,
            input_rows_held=reach + draw(st.integers(0, 2)),
            output_rows_held=draw(st.integers(1, 3)),
        )
        first = draw(st.integers(0, window.batches * window.y.output - 1))
        rows = range(first, first + draw(st.integers(1, 4)))
    values = draw(st.sampled_from([Values.TYPICAL, *Values]))
    return Case(window, groups, values, draw(st.integers(0, 2**32)), rows)


@st.composite
def convolutions(draw):
    channels = draw(st.sampled_from([1, 2, 3, 4, 5, 8, 16, 19])), draw(st.integers(1, 9))
    return draw(_cases(_axes(4, 3), _axes(10, 4), channels))


@st.composite
def depthwise_convolutions(draw):
    depth, multiplier = draw(st.integers(1, 7)), draw(st.sampled_from([1, 1, 2, 3]))
    return draw(_cases(_axes(4, 4), _axes(26, 9), (depth, depth * multiplier), groups=depth))


@st.composite
def depthwise_3x3_convolutions(draw):
    depth, multiplier = draw(st.integers(1, 5)), draw(st.sampled_from([1, 1, 2, 3]))
    y = Axis(
        input=draw(st.integers(1, 6)),
        output=draw(st.integers(1, 5)),
        taps=3,
        stride=draw(st.integers(1, 3)),
        dilation=draw(st.sampled_from([1, 1, 1, 2])),
        padding=draw(st.sampled_from([1, 1, 0, 0, -1, 2, 5])),
    )
    width, stride = draw(st.integers(1, 14)), draw(st.integers(1, 2))
    before, after = draw(st.sampled_from([1, 1, 0, -2])), draw(st.sampled_from([1, 1, 0, -1]))
    size = (width - 1) * stride + 3 - before - after
    x = Axis(input=size, output=width, taps=3, stride=stride, padding=before)
    return draw(_cases(st.just(y), st.just(x), (depth, depth * multiplier), groups=depth))


@st.composite
def narrow_depthwise_convolutions(draw):
    depth = draw(st.integers(1, 14))
    x = st.just(POINT) | _axes(2, 1) | _axes(3, 3)
    return draw(_cases(_axes(11, 7), x, (depth, depth), groups=depth))


@st.composite
def pointwise_layers(draw):
    channels = 4 * draw(st.integers(1, 16)), draw(st.integers(1, 9))
    x = st.builds(same, st.integers(1, 9), st.just(1), st.sampled_from([1, 1, 1, 2]))
    return draw(_cases(x, x, channels))


@st.composite
def dense_layers(draw):
    channels = draw(st.integers(1, 110)), draw(st.integers(1, 14))
    return draw(_cases(_axes(2, 1, padded=False), _axes(3, 1, padded=False), channels))


def draw_examples(strategy, count):
    """The same examples on every run. They are gathered so that one image can hold them all."""
    examples = []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def gather(example):
        examples.append(example)

    gather()
    return examples
