import random
from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers

import mcutool
from mcutool.formats.custom_options import custom_bytes, read_custom_options
from mcutool.formats.reader import read_bytes
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import DType
from mcutool.ir.graph.custom import SignalFramerOptions
from mcutool.ir.graph.options import CustomOptions
from tests.helpers.maker import Maker
from tests.ops.cases.signal import AUTO_SCALE, add

FRAMER = {"frame_size": 4, "frame_step": 2, "prefill": True}


def with_layer(name, data):
    b = mcutool.ModelBuilder("m")
    outputs = [((1, 4), "int16"), ((), "bool")]
    return b.finish(b.custom(name, [b.input((2,), dtype="int16")], outputs, data=bytes(data)))


def test_a_written_model_keeps_the_bytes(tmp_path):
    data = bytes(flexbuffers.Dumps({**FRAMER, "_unknown": [1, "two"]}))
    mcutool.save(with_layer("SignalFramer", data), tmp_path / "m.tflite")
    graph, _ = read_bytes((tmp_path / "m.tflite").read_bytes())
    (layer,) = read_bytes(write_bytes(graph))[0].layers
    assert layer.options == SignalFramerOptions(data=data, **FRAMER)


def test_options_that_were_built_are_written_as_a_map():
    assert flexbuffers.Loads(custom_bytes(SignalFramerOptions(**FRAMER))) == FRAMER


def test_the_builder_takes_options_by_name():
    b = mcutool.ModelBuilder("m")
    x = b.input((2,), dtype="int16")
    with pytest.raises(mcutool.UsageError, match="lacks the option 'delay_length'"):
        b.operator("SignalDelay", [x])
    model = b.finish(b.operator("SignalDelay", [x], options={"delay_length": 1}))
    assert mcutool.Simulator(model).invoke(np.int16([5, 6]))[0].tolist() == [0, 5]


@pytest.mark.parametrize(
    "stored",
    [[4, 2], {"frame_size": 4}, *({**FRAMER, "frame_size": v} for v in ("4", [4], 2**40, np.nan))],
    ids=str,
)
def test_options_that_are_missing_or_no_numbers_are_refused(stored):
    with pytest.raises(mcutool.ModelError, match=r"SignalFramer.*options are damaged"):
        mcutool.Simulator(with_layer("SignalFramer", flexbuffers.Dumps(stored)))


def test_damaged_bytes_are_kept_and_raise_nothing():
    draw, whole, kinds = random.Random(0), flexbuffers.Dumps(FRAMER), set()
    for _ in range(3000):
        data = bytearray(whole[draw.choice((0, 0, draw.randrange(len(whole)))) :])
        for _ in range(draw.randint(1, 3)):
            data[draw.randrange(len(data))] = draw.randrange(256)
        options = read_custom_options("SignalFramer", bytes(data))
        assert options.data == data
        kinds.add(type(options))
    assert kinds == {CustomOptions, SignalFramerOptions}


def test_a_known_operator_may_not_read_what_nothing_writes():
    m = Maker()
    graph = m.finish(*add(m, AUTO_SCALE, [m.input((4,), DType.INT16)], DType.INT16, DType.INT32))
    with pytest.raises(mcutool.ModelError, match="nothing before it writes"):
        read_bytes(write_bytes(replace(graph, inputs=())))


@pytest.mark.parametrize("name", ["SignalIrfft", "SignalOverlapAdd"])
def test_the_operators_that_make_sound_are_refused_by_name(name):
    with pytest.raises(mcutool.UnsupportedError, match=name):
        mcutool.Simulator(with_layer(name, b""))
