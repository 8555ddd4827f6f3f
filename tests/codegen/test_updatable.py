"""One library, built once, gives each retrained model's own answers."""

import json
import logging
from unittest.mock import patch

import numpy as np
import pytest

import mcutool
from mcutool import Quantized, Settings
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import DType
from mcutool.samples.remembered import Preparation, Remembered
from tests.helpers import layers
from tests.helpers.maker import Maker
from tests.helpers.needs import need_corpus
from tests.helpers.retraining import retrained

UPDATABLE = Settings(updatable=True)
RELU = Quantized(0.02, -128)


def network(channels=16, padding="same"):
    """It has a layer for each int8 loop of the DSP extension, each in its usual form."""
    weights = np.random.default_rng(0).standard_normal
    b = mcutool.ModelBuilder("net")
    x = b.input((1, 9, 10, 8), dtype=RELU)
    options = {"activation": "relu", "dtype": RELU, "bias": weights(channels) / 4}
    filters = weights((channels, 3, 3, 8)) / 12
    x = b.conv2d(x, filters, filter_layout="OHWI", padding=padding, name="first", **options)
    for size in ((3, 3), (5, 5)):
        filters = weights((1, *size, channels)) / 5
        y = b.depthwise_conv2d(x, filters, filter_layout="IHWO", padding="same", **options)
        x = b.add(x, y, dtype=RELU)
    x = b.reshape(b.max_pool2d(x, 2), (1, -1, 1, channels))
    x = b.depthwise_conv2d(x, weights((1, 5, 1, channels)) / 3, filter_layout="IHWO", **options)
    x = b.flatten(x)
    x = b.dense(x, weights((channels, x.shape[1])) / 20, weight_layout="OI", **options)
    return b.finish([x, b.softmax(x)])


def twins(model, count):
    return [retrained(model, seed) for seed in range(count)]


@pytest.mark.parametrize(
    "place",
    [
        {"board": "nrf52", "on": "emulator"},
        {"board": "riscv-virt", "on": "emulator"},
        {"board": "nrf52", "on": "host"},
    ],
    ids=str,
)
def test_running_firmware_takes_new_weights_and_passes_layer_by_layer(place):
    verdict = mcutool.test(network(), update=twins(network(), 4), samples=1, **place)
    assert verdict.passed
    assert [each.model for each in verdict.updates] == ["twin0", "twin1", "twin2", "twin3"]
    assert all(each.compared_layers == verdict.compared_layers for each in verdict.updates)


@pytest.mark.parametrize(
    "types",
    [
        (DType.INT8, DType.INT8),
        (DType.INT8, DType.INT4),
        (DType.INT16, None),
        (DType.FLOAT32, None),
    ],
    ids=str,
)
def test_random_layers_take_new_weights(types):
    m, (dtype, weights) = Maker("updates", 1), types
    makers = (layers.conv, layers.depthwise, layers.dense, layers.transposed_conv) * 2
    kinds = weights and (weights, DType.INT32)
    graph = m.finish(*(make(m, layers.image(m, dtype), kinds) for make in makers))
    model = Model("layers", "circle", graph, None)
    assert mcutool.test(model, board="nrf52840", on="emulator", update=twins(model, 4), samples=1)


def test_negative_factors_take_new_scales():
    def signs(scale):
        b = mcutool.ModelBuilder("signs")
        x = b.input((1, 9), dtype=Quantized(scale, dtype="int16"))
        result = Quantized(0.003, dtype="int16")
        return b.finish([b.operator(name, [x], dtype=result)[0] for name in ("ABS", "NEG")])

    assert mcutool.test(signs(0.002), board="nrf52", on="emulator", update=[signs(0.005)])


def test_a_sliding_window_starts_from_the_new_weights_own_zeros():
    settings = Settings(hop=2, max_slice=100_000)
    update = twins(network(), 2)
    assert mcutool.test(network(), board="nrf52", on="emulator", update=update, settings=settings)


def test_a_blob_that_ram_cannot_hold_goes_to_flash():
    b, weights = mcutool.ModelBuilder("wide"), np.random.default_rng(0).standard_normal
    x = b.input((1, 256), dtype=RELU)
    model = b.finish(b.dense(x, weights((256, 256)) / 30, weight_layout="OI", dtype=RELU))
    assert mcutool.test(model, board="nrf52", on="emulator", update=twins(model, 1), samples=1)


@pytest.mark.parametrize("name", ["kws", "vww", "ic", "ad"])
def test_the_benchmark_networks_take_any_weights(name, tmp_path):
    model = mcutool.load(need_corpus() / "mlperf" / f"{name}.circle")
    generated = mcutool.generate(model, tmp_path, cpu="cortex-m4", settings=UPDATABLE)
    packed = mcutool.pack(retrained(model, 3), tmp_path, tmp_path / "weights.bin")
    assert packed.weights_bytes == generated.models[0].weights_bytes


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55", "cortex-m0plus", "rv32imc", "generic"])
def test_only_the_blob_depends_on_what_was_learned(cpu, tmp_path):
    for number, model in enumerate([network(), *twins(network(), 4)]):
        mcutool.generate(model, tmp_path / str(number), name="net", cpu=cpu, settings=UPDATABLE)
        differing = [
            file.name
            for file in (tmp_path / "0").glob("net*")
            if file.read_bytes() != (tmp_path / str(number) / file.name).read_bytes()
        ]
        assert differing == ["net_constants.h"] * (number > 0)


@pytest.fixture
def library(cli, tmp_path):
    mcutool.save(network(), "net.circle")
    options = "--updatable", "--optimize", "ram", "--format", "platformio"
    assert cli("generate", "net.circle", "--cpu", "cortex-m4", "-o", "net", *options)[0] == 0
    return tmp_path / "net"


def test_pack_takes_the_librarys_own_options_and_gives_the_same_bytes(cli, library, tmp_path):
    mcutool.save(retrained(network(), 1), "new.tflite")
    for output in ("a.bin", "b.bin", "b.bin"):
        assert cli("pack", "new.tflite", "--for", library, "-o", output)[0] == 0
    blob, header = (tmp_path / "a.bin").read_bytes(), (library / "src/net.h").read_text()
    assert blob == (tmp_path / "b.bin").read_bytes()
    assert f'NET_LAYOUT_ID "{blob[8:16].hex()}"' in header
    assert f"NET_WEIGHTS_BYTES {len(blob)}\n" in header


@pytest.mark.parametrize("change", [{"channels": 12}, {"padding": "valid"}])
def test_pack_names_the_first_layer_that_does_not_match(cli, library, tmp_path, change):
    mcutool.save(network(**change), "other.circle")
    status, _, error = cli("pack", "other.circle", "--for", library, "-o", "weights.bin")
    assert status == 2
    assert "from layer 0 (CONV_2D 'first') on" in error
    assert not (tmp_path / "weights.bin").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "00" * 8, "mcutool": "0.0.1"}, "pip install mcutool==0.0.1"),
        ({"format": 2}, "later format"),
        ({"options": {"hop": "many"}}, "Cannot read the layout"),
        ({"options": {"updatable": [1]}}, "Cannot read the layout"),
        ({"options": {}}, "Cannot read the layout"),
        ({"layers": 3}, "Cannot read the layout"),
    ],
)
def test_a_layout_that_cannot_be_met_is_refused(cli, library, change, cause):
    file = library / "src/net.layout.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    status, _, error = cli("pack", "net.circle", "--for", library, "-o", "weights.bin")
    assert (status, cause in error) == (2, True)


def two_heads(order="ab", labels="xyz", headings="pqrs", rate=8000, pixels=(0, 1)):
    b = mcutool.ModelBuilder("heads")
    x, weights = b.input((1, 4), name="x"), np.random.default_rng(0).normal(size=(2, 3, 4))
    heads = {
        name: b.dense(x, w, weight_layout="OI") for name, w in zip(order, weights, strict=True)
    }
    known = Preparation(mcutool.Preprocessing(pixel_range=pixels), rate, None, tuple(headings))
    remembered = Remembered({"x": known}, {"a": tuple(labels)})
    return Model("heads", "circle", remembered.written_to(graph_of(b.finish(heads))))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"order": "ba"}, "among the outputs, 'a' has moved from place 0 to 1"),
        ({"labels": "yzw"}, "among the classes of output 0, 'y' has moved from place 1 to 0"),
        ({"headings": "pqsr"}, "among the columns of input 0, 'r' has moved"),
        ({"rate": 16000}, "the sample rate of input 0 is 16000 Hz, and was 8000 Hz"),
        ({"pixels": (-1, 1)}, "the form of the pixels of input 0 is .* in -1,1"),
    ],
)
def test_new_weights_may_not_change_what_a_port_means(change, cause, tmp_path):
    mcutool.generate(two_heads(), tmp_path, cpu="generic", settings=Settings(updatable=True))
    renamed = two_heads("ac", "xyw", headings="", rate=None, pixels=None)
    assert mcutool.pack(renamed, tmp_path, tmp_path / "renamed.bin")
    with pytest.raises(mcutool.ModelError, match=cause):
        mcutool.pack(two_heads(**change), tmp_path, tmp_path / "weights.bin")


def test_pack_replaces_no_other_file(cli, library, tmp_path):
    (tmp_path / "firmware.bin").write_bytes(b"code")
    assert cli("pack", "net.circle", "--for", library, "-o", "firmware.bin")[0] == 2
    assert (tmp_path / "firmware.bin").read_bytes() == b"code"


def test_it_says_what_dead_channels_save_only_where_that_is_much(tmp_path):
    def model(live):
        weights = np.random.default_rng(0).standard_normal((64, 64)) / 8
        b = mcutool.ModelBuilder("two")
        x = b.input((1, 64), dtype=RELU)
        for rows in (weights * (np.arange(64) < live)[:, None], weights.T):
            x = b.dense(x, rows, weight_layout="OI", bias=np.zeros(64), dtype=RELU)
        return b.finish(x)

    few, most, every = (mcutool.generate(model(n), tmp_path, cpu="cortex-m4") for n in (16, 63, 64))
    assert most.models[0].dependence is every.models[0].dependence is None
    assert few.models[0].dependence.constant_bytes == pytest.approx(every.constant_bytes, rel=0.01)
    assert few.models[0].dependence.cycles_ratio > 2


def test_a_computed_matrix_may_gain_or_lose_a_zero_point():
    def product(zero_point):
        b = mcutool.ModelBuilder("attention")
        x, y = (b.input((1, 4, 4), dtype=Quantized(0.02, each)) for each in (3, zero_point))
        return b.finish(b.operator("BATCH_MATMUL", [x, y], dtype=Quantized(0.1, 0)))

    assert mcutool.test(product(0), board="nrf52", on="host", update=[product(-5)])


def test_pack_does_not_advise_changing_the_librarys_options(cli):
    mcutool.save(network(), "net.circle")
    options = "--updatable", "--hop", "4", "--cpu", "cortex-m4"
    assert cli("generate", "net.circle", *options, "-o", "net")[0] == 0
    b = mcutool.ModelBuilder("short")
    mcutool.save(b.finish(b.softmax(b.input((1, 3)))), "short.circle")
    error = cli("pack", "short.circle", "--for", "net", "-o", "weights.bin")[2]
    assert ("add-features" in error, "--hop" in error) == (True, False)


def test_an_update_does_not_repeat_how_the_samples_were_read(cli, example):
    image = example.with_name("seven.png")
    options = "--board", "nrf52", "--on", "host", "--input", image
    with patch.object(logging.getLogger("mcutool"), "propagate", False):
        status, _, notes = cli("test", example, "--update", example, *options)
    assert (status, notes.count("images are read as")) == (0, 1)
