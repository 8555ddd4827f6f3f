"""Models that are too large for their board as they stand, and what is said of their RAM."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import mcutool
from mcutool.backend.fit import Footprint, remedy_for
from mcutool.ir.graph import DType
from mcutool.ir.graph.options import Conv2DOptions
from mcutool.targets.board import Region, load_board
from tests.backend.schedule import networks
from tests.helpers import layers
from tests.helpers.maker import Maker, save

SPEED = mcutool.Settings(optimize="speed")


@pytest.fixture
def model(tmp_path):
    return save(networks.bulging(Maker(), networks.separable), tmp_path / "wide.circle")


@pytest.fixture
def shrink(monkeypatch):
    """Gives every command an nRF52 with less memory."""

    def to(**sizes):
        board = load_board("nrf52")
        regions = {key: Region(getattr(board, key).origin, size) for key, size in sizes.items()}
        smaller = replace(board, **regions)
        monkeypatch.setattr("mcutool.targets.selection.load_board", lambda _: smaller)

    return to


def test_every_command_replans_alike_and_says_the_cost(model, shrink, tmp_path, caplog):
    roomy = mcutool.generate(model, tmp_path / "roomy", board="nrf52", settings=SPEED)
    assert not caplog.messages
    shrink(ram=5120)
    generated = mcutool.generate(model, tmp_path / "tight", board="nrf52", settings=SPEED)
    report = mcutool.build(model, tmp_path / "build", board="nrf52", settings=SPEED)
    assert mcutool.test(model, board="nrf52", on="emulator", samples=1, settings=SPEED).passed
    assert generated.arena_bytes == report.arena_bytes < roomy.arena_bytes
    assert report.ram_bytes <= 5120
    assert caplog.messages == caplog.messages[:1] * 3
    assert re.match(rf"Replanned.* {report.arena_bytes:,} bytes.*% more cycles", caplog.messages[0])


def test_the_least_ram_that_the_error_gives_is_enough(cli, model, shrink):
    shrink(ram=2560)
    status, _, error = cli("generate", model, "--board", "nrf52", "-o", "out")
    assert status == 2
    assert "The peak is at layer" in error
    shrink(ram=int(re.search(r"at least ([\d,]+) bytes of RAM", error)[1].replace(",", "")))
    assert cli("generate", model, "--board", "nrf52", "-o", "out")[0] == 0


def test_flash_that_only_speed_overflows_is_replanned(shrink, tmp_path, caplog):
    m = Maker()
    source, options = m.source((1, 16, 16, 64), DType.INT8), Conv2DOptions(stride_w=1, stride_h=1)
    graph = m.finish(layers.weighted(m, "CONV_2D", source, (64, 3, 3, 64), options))
    model = save(graph, tmp_path / "conv.circle")
    shrink(flash=56 << 10)
    assert (
        mcutool.build(model, tmp_path / "out", board="nrf52", settings=SPEED).flash_bytes
        <= 56 << 10
    )
    assert "with --optimize balanced" in caplog.text
    shrink(flash=16 << 10)
    with pytest.raises(mcutool.DoesNotFitError, match="make the model smaller"):
        mcutool.build(model, tmp_path / "out", board="nrf52", settings=SPEED)


def test_the_parts_of_ram_add_up_and_the_peak_is_named(cli, example, tmp_path):
    _, built, _ = cli("build", example, "--board", "nrf52", "-o", "out")
    _, generated, _ = cli("generate", example, "--board", "nrf52", "-o", "library")
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    parts = [report[f"{part}_bytes"] for part in ("arena", "state", "static", "stack")]
    assert "(arena {:,}, state {:,}, statics {:,}, stack {:,})".format(*parts) in built
    link_map = (tmp_path / "out" / "firmware.map").read_text()
    end = int(re.search(r"(\w+) .*mcu_bss_end", link_map)[1], 16)
    assert sum(parts) == report["ram_bytes"] == end - load_board("nrf52").ram.origin
    assert 0 < report["arena_lower_bound"] <= report["arena_bytes"]
    for text in (built, generated):
        assert f"lower bound for this plan is {report['arena_lower_bound']:,} B" in text
        assert repr(report["peak_layers"][0]["name"]) in text


def test_the_larger_board_on_offer_is_one_that_can_be_flashed():
    need = Footprint(flash_bytes=300_000, ram_bytes=30_000)
    assert "--board nrf52840," in remedy_for(need, load_board("microbit"))


def wide_dense(dtype, inputs, outputs):
    b = mcutool.ModelBuilder("wide")
    x = b.input((1, inputs), dtype=dtype, name="signal")
    weights = np.random.default_rng(0).standard_normal((outputs, inputs))
    return b.finish(b.dense(x, weights, weight_layout="OI", dtype=dtype, name="big"))


def figures(error):
    needed = re.search(r"needs (?:at least )?([\d,]+) bytes", error.cause)[1]
    rows = re.findall(r"(?m)^ +(-?[\d,]+) B ", error.cause)
    return [int(figure.replace(",", "")) for figure in (needed, *rows)]


@pytest.mark.parametrize("dtype", ["float32", mcutool.Quantized(0.1)])
@pytest.mark.parametrize(
    ("sizes", "culprit", "advice"),
    [
        ((1024, 600), "(FULLY_CONNECTED 'big')", "fewer weights"),
        ((70_000, 1), "the input 'signal'", "a smaller input"),
    ],
)
def test_a_refusal_names_the_cause_adds_up_and_gives_advice_that_applies(
    tmp_path, dtype, sizes, culprit, advice
):
    with pytest.raises(mcutool.DoesNotFitError) as refusal:
        mcutool.generate(wide_dense(dtype, *sizes), tmp_path / "out", board="nrf52")
    needed, *rows = figures(refusal.value)
    assert needed == sum(rows)
    assert culprit in refusal.value.cause
    assert advice in refusal.value.remedy
    assert ("int8" in refusal.value.remedy) == (dtype == "float32")
    assert not (tmp_path / "out").exists()


def test_code_that_overflows_flash_is_counted_in_the_refusal(example, shrink, tmp_path):
    shrink(flash=mcutool.generate(example, tmp_path / "c", board="nrf52").constant_bytes + 100)
    with pytest.raises(mcutool.DoesNotFitError, match="code and the test runner") as refusal:
        mcutool.build(example, tmp_path / "out", board="nrf52")
    needed, *rows = figures(refusal.value)
    assert needed == sum(rows)


def test_models_whose_constants_fit_only_apart_are_refused_together(tmp_path):
    model = wide_dense(mcutool.Quantized(0.1), 1024, 300)
    with pytest.raises(mcutool.DoesNotFitError, match=r"together.* of flash"):
        mcutool.generate([model, model], tmp_path, board="nrf52", name=["a", "b"])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((100_000, 1), r"(?s)least 10\d,\d+ bytes of RAM.* 65,536.*--board nrf52840"),
        ((4096, 2048), r"(?s)least 8,\d+,\d+ bytes of flash.* 524,288.*No board"),
    ],
)
def test_a_plain_misfit_is_refused_before_compiling(tmp_path, sizes, message):
    model = wide_dense(mcutool.Quantized(0.1), *sizes)
    with pytest.raises(mcutool.DoesNotFitError, match=message):
        mcutool.build(model, tmp_path, board="nrf52", cc="never-looked-for")
