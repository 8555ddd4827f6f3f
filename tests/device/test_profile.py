"""`profile`, in each place where it can run."""

import functools
import itertools
import json
import subprocess

import numpy as np
import pytest
from unicorn import UC_HOOK_BLOCK

import mcutool
from benchmarks.__main__ import main as run_benchmarks
from benchmarks.layers import main as rank_layers
from mcutool.device.architectures.cortex_m import core as cortex_m
from mcutool.device.emulator import Machine, timing
from mcutool.device.emulator.peripheral import Register
from mcutool.ir.graph import DType, Quantization, Tensor
from mcutool.ir.graph.options import Conv2DOptions, FullyConnectedOptions
from mcutool.targets.board import load_board
from tests.device.server import serve_board
from tests.helpers import flow, layers
from tests.helpers.maker import Maker, save
from tests.helpers.needs import need_program

GCC = "arm-none-eabi-gcc"
ROUNDS = 3
SAMPLE = [np.array([ROUNDS], np.int32), np.ones((1, 4), np.float32)]


@pytest.fixture(scope="module")
def looping(tmp_path_factory):
    """Runs a dense layer as many times as the sum of its first inputs since a reset."""

    def body(n, values):
        values = layers.weighted(n, "FULLY_CONNECTED", values, (4, 4), FullyConnectedOptions())
        for operator in ("ABS", "NEG", "FLOOR") * 3:
            values = n.layer(operator, [values])
        return [values]

    m = Maker()
    more, values = m.input((1,), DType.INT32), m.input((1, 4), DType.FLOAT32)
    rounds = m.layer("ADD", [flow.read(m, "sum", Tensor("sum", DType.INT32, (1,))), more])
    flow.assign(m, "sum", rounds)
    graph = m.finish(*flow.repeat(m, rounds, [values], body))
    return save(graph, tmp_path_factory.mktemp("models") / "looping.circle")


def dense_row(profile):
    (row,) = (row for row in profile.layers if row.macs)
    return row


def assert_close_by_layer(counts, total, exact):
    assert 0 < total - exact.instructions < 30, "reading the counter takes a few"
    wanted = [row.instructions for row in exact.layers]
    assert sum(map(bool, wanted)) > 13, "one request would time them all"
    assert counts[0] == 0
    assert counts[1] == pytest.approx(wanted[1], abs=35), "only the meter sees the call itself"
    assert counts[2:] == pytest.approx(wanted[2:], rel=0.02, abs=5)


def test_the_table_says_what_it_is(cli, example):
    status, out, err = cli("profile", example, "--board", "nrf52")
    assert status == 0
    assert "No nrf52 board is attached" in err
    assert "(not hardware): exact instructions, and modelled cycles at 64 MHz" in out
    (row,) = (line.split() for line in out.splitlines() if line.endswith(" conv2"))
    assert row[:3] == ["1", "CONV_2D", "73,728"]
    assert row[-2].startswith("mcu_conv")
    assert float(row[5]) == pytest.approx(int(row[4].replace(",", "")) / 73_728, abs=0.005)


def test_the_json_adds_up(cli, example):
    report = json.loads(cli("profile", example, "--board", "nrf52", "--json")[1])
    assert (report["format"], report["method"], report["macs"]) == (1, "modelled", 80_896)
    rows = report["layers"]
    names = [layer["name"] for row in rows for layer in row["layers"]]
    assert names == [layer.name for layer in mcutool.inspect(example).layers]
    assert all(bool(row["kernels"]) == (row["cycles"] > row["instructions"] > 0) for row in rows)
    for figure in ("instructions", "cycles", "milliseconds"):
        assert sum(row[figure] for row in rows) == pytest.approx(report[figure])
    assert report["milliseconds"] == report["cycles"] / 64_000


def test_a_loop_adds_up_its_rounds(looping):
    none, some = (
        mcutool.profile(looping, board="nrf52", on="emulator", inputs=[SAMPLE[0] * n, SAMPLE[1]])
        for n in (0, 1)
    )
    assert dense_row(some).macs == ROUNDS * 16
    assert dense_row(some).instructions % ROUNDS == 0
    assert [row.instructions for row in none.layers if "body" in row.layers[0].graph] == [0] * 11


def test_qemu_counts_the_same_instructions(looping):
    need_program("qemu-system-arm")
    options = {"on": "emulator", "inputs": SAMPLE, "cc": need_program(GCC)}
    counted = mcutool.profile(looping, board="mps2-an386", **options)
    assert (counted.method, counted.cycles, counted.milliseconds) == ("instructions", None, None)
    exact = mcutool.profile(looping, board="nrf52", **options)
    assert_close_by_layer([row.instructions for row in counted.layers], counted.instructions, exact)


@pytest.fixture
def running_counter(monkeypatch):
    """Gives emulated boards a cycle counter that counts instructions."""
    power_on = Machine.__init__

    def with_counter(machine, *arguments, **options):
        count, price = 0, functools.cache(timing.block_cost)

        def tick(core, address, size, _):
            nonlocal count
            count += price(bytes(core.mem_read(address, size))).instructions

        power_on(machine, *arguments, **options)
        machine._core.hook_add(UC_HOOK_BLOCK, tick)
        # Each read takes a tick, so that two in one block show that the counter runs.
        reads = itertools.count()
        machine._registers[cortex_m.DWT_CYCCNT] = Register(read=lambda: count + next(reads))

    monkeypatch.setattr(Machine, "__init__", with_counter)


def test_a_board_gives_its_counters_readings(looping, tmp_path, request):
    exact = mcutool.profile(looping, board="nrf52", on="emulator", inputs=SAMPLE)
    mcutool.build(looping, tmp_path, board="nrf52")
    request.getfixturevalue("running_counter")
    with serve_board(load_board("nrf52"), (tmp_path / "firmware.bin").read_bytes()) as url:
        read = mcutool.profile(looping, board="nrf52", port=url, inputs=SAMPLE)
    assert (read.on, read.method, read.instructions) == ("board", "measured", None)
    assert_close_by_layer([row.cycles for row in read.layers], read.cycles, exact)


def test_a_board_whose_counter_stands_still_is_an_error(cli, example, tmp_path):
    mcutool.build(example, tmp_path, board="nrf52")
    with serve_board(load_board("nrf52"), (tmp_path / "firmware.bin").read_bytes()) as url:
        status, out, err = cli("profile", example, "--board", "nrf52", "--port", url)
    assert (status, out) == (3, "")
    assert "gave no count" in err


@pytest.mark.parametrize("on", ["sim", "host"])
def test_only_the_boards_code_can_be_profiled(cli, example, on):
    assert cli("profile", example, "--board", "nrf52", "--on", on)[:2] == (2, "")


def test_a_model_with_no_steps(cli, tmp_path):
    m = Maker()
    flat = m.layer("RESHAPE", [m.source((2, 2), DType.INT8), m.ints([4])], name="a\x1b[2J")
    status, out, _ = cli("profile", save(m.finish(flat), tmp_path / "m.circle"), "--board", "nrf52")
    assert status == 0
    assert "none    a\\x1b[2J" in out


def test_a_project_gets_no_observer_and_no_fused_arithmetic(looping, tmp_path):
    mcutool.generate(looping, tmp_path, cpu="cortex-m4", name="net")
    core = ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-O2", "-I."]
    link = ["-ffunction-sections", "-nostartfiles", "-Wl,--gc-sections,-e,net_invoke"]
    sources = tmp_path.rglob("*.[cS]")
    subprocess.run([need_program(GCC), *core, *link, *sources], cwd=tmp_path, check=True)
    listing = subprocess.check_output(
        ["arm-none-eabi-objdump", "-d", tmp_path / "a.out"], text=True
    )
    assert "<net_invoke>" in listing
    assert "observed" not in listing
    assert "vfma" not in listing


def test_benchmarks_rewrite_only_their_part_of_a_page(example, tmp_path):
    begin, end = "<!-- begin: python -m benchmarks -->\n", "<!-- end -->\n"
    page, peer = tmp_path / "page.md", tmp_path / "peer.tsv"
    page.write_text(f"before\n{begin}stale\n{end}after\n")
    (tmp_path / "a|b.circle").symlink_to(example)
    cycles = mcutool.profile(example, board="nrf52", on="emulator").cycles
    rows = ["cpu model cycles ram", f"cortex-m4 a|b.circle {3 * cycles} ", "cortex-m0 absent 1 1"]
    peer.write_text("\n".join(rows).replace(" ", "\t"))
    run_benchmarks(tmp_path, board=("nrf52",), peer=peer, page=page)
    text = page.read_text()
    assert text.startswith(f"before\n{begin}\n### nrf52: modelled cycles")
    assert text.endswith(f"{end}after\n")
    assert "stale" not in text
    assert f"| a&#124;b.circle | 80,896 | {cycles:,} | {3 * cycles:,} | 3.00x |" in text
    assert text.count("Ratio") == 1


@pytest.fixture
def grouped(tmp_path):
    """A tuned convolution, and then an int16 one of two groups, which no variant takes."""
    m = Maker()
    values = m.source((1, 6, 6, 8), DType.INT16)
    for depth in (8, 4):
        weights = m.constant(
            m.values((8, 3, 3, depth), DType.INT8), DType.INT8, Quantization.of(1e-3)
        )
        options = Conv2DOptions(stride_h=1, stride_w=1)
        values = m.layer("CONV_2D", [values, weights], options, quantization=values.quantization)
    return save(m.finish(values), tmp_path / "grouped.circle")


def test_a_layer_on_a_plain_kernel_is_marked_with_the_reason(cli, grouped):
    reason = "it has 2 groups, and is not depthwise"
    report = json.loads(cli("profile", grouped, "--board", "nrf52", "--json")[1])
    assert [row["why_plain"] for row in report["layers"]] == [None, reason]
    out = cli("profile", grouped, "--board", "nrf52")[1]
    assert "mcu_conv_wide [1]" in out
    assert f"[1] On a plain kernel: {reason}." in out


def test_the_ranking_puts_a_cliff_first(grouped, capsys):
    (grouped.parent / "broken.tflite").write_text("no model")
    rank_layers(grouped.parent)
    out, err = capsys.readouterr()
    first, second = (line.split() for line in out.splitlines()[1:3])
    assert float(first[0][:-1]) > 5 > 2 > float(second[0][:-1])
    assert first[7:11] == ["grouped.circle", "1", "CONV_2D", "mcu_conv_wide"]
    assert "broken.tflite is left out" in err


def test_limits_are_held_against_the_built_image(example, tmp_path):
    built = mcutool.build(example, tmp_path, board="nrf52")
    limits = {"max_ram": built.ram_bytes, "max_flash": built.flash_bytes - 1, "max_ms": 20}
    result = mcutool.profile(example, board="nrf52", **limits)
    assert (result.ram_bytes, result.flash_bytes) == (built.ram_bytes, built.flash_bytes)
    met = {limit.resource: limit.is_met for limit in result.limits}
    assert (met, bool(result)) == ({"time": True, "ram": True, "flash": False}, False)


def test_limits_set_the_exit_status(cli, example):
    command = "profile", example, "--board", "nrf52"
    status, out, _ = cli(*command, "--max-ms", 20, "--max-ram", "32K", "--json")
    assert (status, json.loads(out)["passed"], json.loads(out)["format"]) == (0, True, 1)
    status, out, _ = cli(*command, "--max-ms", 0.001, "--max-ram", "1K", "--max-flash", "1M")
    assert (status, out.splitlines()[-1]) == (1, "FAIL: over the limit on time, RAM")
    assert cli(*command, "--max-ms", "nan")[0] == cli(*command, "--max-ram", "lots")[0] == 2


def test_instructions_cannot_meet_a_limit_on_time(example):
    need_program("qemu-system-arm")
    with pytest.raises(mcutool.UsageError, match="counts instructions"):
        mcutool.profile(example, board="mps3-an547", max_ms=1000)
