import itertools

import numpy as np

from mcutool.backend.variants.dsp.lstm import LstmDsp
from mcutool.backend.variants.dsp.svdf import SvdfDsp
from mcutool.ir.graph import DType
from mcutool.ir.program import View
from mcutool.ops.quantization import Range, Scale
from mcutool.ops.recurrent.lstm_inputs import LstmSizes
from mcutool.ops.recurrent.lstm_integer import Lstm, LstmGate, LstmUpdate
from mcutool.ops.recurrent.matrix import Matrix
from mcutool.ops.recurrent.state import Timeline
from mcutool.ops.recurrent.svdf import Svdf, SvdfSizes
from mcutool.ops.sigmoid import Sigmoid
from tests.backend.variants.bench import Call
from tests.backend.variants.cases import calls_of
from tests.backend.variants.convolutions import Values

INT8, INT16 = DType.INT8, DType.INT16


def _weights(random, values, shape, dtype=INT8):
    low, high = dtype.limits
    if values is Values.TIES:
        weights = random.integers(-1, 2, shape)
    elif values is Values.EXTREME:
        weights = random.choice([low, low + 1, high] if random.integers(2) else [high], shape)
    else:
        weights = random.integers(low + 1, high + 1, shape)
    return weights.astype(dtype.numpy)


def _matrix(random, values, weights, bias, shift, wide=False):
    """`shift` suits weights that fill their type."""
    multiplier = int(random.integers(2**30, 2**31))
    if values is Values.TIES:
        multiplier, shift = 2**30, -int(random.integers(2 * wide, 4))
    elif values is Values.WILD:
        multiplier = int(random.choice([0, 2**30, 2**31 - 1, multiplier]))
        shift = int(random.choice([-31, -30, -16, -2] + ([] if wide else [-1, 0, 1, 7, 30])))
    return Matrix(
        weights=View.constant("weights", weights),
        bias=None if bias is None else View.constant("bias", bias.astype("i8" if wide else "i4")),
        scale=Scale(multiplier=multiplier, shift=shift),
    )


def _bias(random, values, count, wide=False):
    ends = [-(2**30), 2**30] if wide else [-(2**31), 2**31 - 1]
    bias = random.integers(-5000, 5000, count)
    return random.choice([*ends, *bias[:2]], count) if values is Values.WILD else bias


def _lstm(random, values, dtype, timeline, features, cells):
    wide = dtype is INT16
    zero_point = 0 if wide else int(random.choice([-128, 127, 0, -5, 40]))

    def matrix(weights, bias):
        shift = -int(np.log2(weights.shape[1]) / 2) - 8 * wide + int(random.integers(-1, 3))
        return _matrix(random, values, weights, bias, shift, wide)

    def gate():
        recurrent = _weights(random, values, (cells, cells))
        bias = _bias(random, values, cells, wide) if random.integers(8) else None
        return LstmGate(
            from_input=matrix(_weights(random, values, (cells, features)), bias),
            from_hidden=matrix(recurrent, -zero_point * recurrent.sum(1) if zero_point else None),
        )

    exponent = int(random.choice([-24, -16, 2] if values is Values.WILD else [-15, -12, -11, -9]))
    limit = int(random.choice([32768, 32767, 20480, 300]))
    rows = timeline.batches, timeline.steps
    rows = rows[::-1] if timeline.time_major else rows
    return Lstm(
        input=View.allocate("input", dtype, (*rows, features)),
        output=View.allocate("output", dtype, (*rows, cells)),
        hidden=View.allocate("hidden", dtype, (timeline.batches, cells)),
        cell=View.allocate("cell", INT16, (timeline.batches, cells)),
        sizes=LstmSizes(timeline=timeline, features=features, cells=cells, outputs=cells),
        input_gate=gate(),
        forget_gate=gate(),
        cell_gate=gate(),
        output_gate=gate(),
        update=LstmUpdate(
            gate_curves=Sigmoid(),
            cell_curves=Sigmoid.of(2.0**exponent),
            admitted_scale=Scale.of(2.0 ** (-30 - exponent) * random.choice([1, 1.0005])),
            cell_range=Range(low=-limit, high=min(limit, 32767)),
            hidden_scale=Scale.of(2.0**-30 * dtype.limits[1] * random.uniform(0.7, 2)),
            hidden_zero_point=zero_point,
            hidden_range=Range.whole(dtype),
        ),
    )


@calls_of(LstmDsp)
def lstms(_):
    random = np.random.default_rng(0)
    # Steps, batches, features and cells. The many batches meet the curves' rare ties.
    fixed = (1, 150, 3, 20), (5, 1, 61, 29), (2, 1, 510, 2)
    drawn = [random.integers(1, (8, 3, 34, 11)).tolist() for _ in range(16)]
    cases = [
        *itertools.product((INT8, INT16), [Values.TYPICAL], fixed),
        (INT8, Values.EXTREME, (4, 1, 2100, 1)),
        *(
            (dtype, *pair)
            for dtype in (INT8, INT16)
            for pair in zip([*Values] * 4, drawn, strict=True)
        ),
    ]
    for dtype, values, (steps, batches, *sizes) in cases:
        timeline = Timeline(steps=steps, batches=batches, time_major=bool(random.integers(2)))
        yield Call(_lstm(random, values, dtype, timeline, *sizes), (dtype, values, steps, sizes))


def _svdf(random, values, dtype, sizes):
    filters, bits = sizes.units * sizes.rank, 8 * dtype.nbytes()
    features = _weights(random, values, (filters, sizes.features))
    times = _weights(random, values, (filters, sizes.memory), dtype)
    time_bias = _bias(random, values, sizes.units) if random.integers(4) else None
    return Svdf(
        input=View.allocate("input", INT8, (sizes.batches, sizes.features)),
        output=View.allocate("output", INT8, (sizes.batches, sizes.units)),
        state=View.allocate("state", dtype, (sizes.batches, filters * sizes.memory)),
        sizes=sizes,
        feature=_matrix(random, values, features, _bias(random, values, filters), bits - 17),
        time=_matrix(random, values, times, time_bias, 7 - 2 * bits),
        state_range=Range.whole(dtype),
        state_zero_point=int(random.choice([0, 0, -7, *dtype.limits])),
        output_range=Range.whole(INT8),
        output_zero_point=int(random.choice([0, -128, 127, 9])),
    )


@calls_of(SvdfDsp)
def svdfs(_):
    random = np.random.default_rng(0)
    memories = *range(1, 11), 23, 32, 47, 62
    for dtype, (memory, values) in itertools.product(
        (INT8, INT16), zip(memories * 2, itertools.cycle([Values.TYPICAL, *Values]))
    ):
        batches, features, units, rank = random.integers(1, (3, 40, 8, 4)).tolist()
        sizes = SvdfSizes(batches=batches, features=features, units=units, rank=rank, memory=memory)
        yield Call(_svdf(random, values, dtype, sizes), (dtype, values, vars(sizes)))
    large = SvdfSizes(batches=1, features=2100, units=2, rank=1, memory=2100)
    yield Call(_svdf(random, Values.EXTREME, INT16, large), "large")
