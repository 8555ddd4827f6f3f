"""The `board` fixture, in projects of its users."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import mcutool
from mcutool.api.bench import Bench
from mcutool.graph import DType, Tensor
from tests.support import flow
from tests.support.maker import Maker, save

pytest_plugins = ["pytester"]

ROOT = Path(__file__).parents[2]
PLUGIN = "mcutool.pytest_plugin"


@pytest.fixture
def project(pytester, monkeypatch):
    """Runs pytest in a process, with the plugin whether or not its entry point is installed."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return lambda *words: pytester.runpytest_subprocess(
        "-p", PLUGIN, "-p", "xdist", *words, timeout=300
    )


def summing_model(path, weight=1):
    """Gives the sum of its inputs since a reset, times `weight`."""
    m = Maker()
    step = m.layer("MUL", [m.input((1,), DType.INT32), m.ints([weight])])
    total = m.layer("ADD", [flow.read(m, "total", Tensor("old", DType.INT32, (1,))), step])
    flow.assign(m, "total", total)
    return save(m.finish(total), path)


@pytest.fixture(scope="module")
def summing(tmp_path_factory):
    return summing_model(tmp_path_factory.mktemp("plugin") / "sum.circle")


@pytest.fixture(scope="module")
def emulator():
    return Bench.choose("nrf52", "emulator", ())


def test_the_entry_point_costs_other_projects_nothing(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    installed = pytester.mkdir("plugin-1.dist-info")
    (installed / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    lines = (f"{name} = {module}" for name, module in declared["pytest11"].items())
    (installed / "entry_points.txt").write_text("\n".join(["[pytest11]", *lines]))
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--board')")
    pytester.makepyfile("""
        import sys
        def test_nothing_is_imported():
            ours = {name for name in sys.modules if name.startswith("mcutool.")}
            assert ours == {"mcutool.pytest_plugin", "mcutool.errors"}
            assert not {"numpy", "pyocd", "filelock"} & set(sys.modules)
        def test_no_board_is_named(board):
            pass
    """)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["Add --mcutool-board NAME*"])
    result.stdout.no_fnmatch_line("mcutool: *")


def test_workers_run_the_manuals_example_on_the_emulator_and_say_so(pytester, project):
    (pytester.path / "examples").symlink_to(ROOT / "examples")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/pytest.md").read_text(), re.S)
    pytester.makepyfile(
        test_example=example,
        test_more="""
        def test_place(board):
            assert (board.name, board.on, board.probe) == ("nrf52", "emulator", None)
        def test_without_the_board():
            pass
        """,
    )
    pytester.makeconftest("""
        import os
        if "PYTEST_XDIST_WORKER" not in os.environ:
            from serial.tools import list_ports
            list_ports.comports = list
    """)
    pytester.makeini("[pytest]\nmcutool_board = nrf52")
    result = project("-n", "2", "--junitxml", "out.xml")
    result.assert_outcomes(passed=3)
    place = "the emulated nrf52 (not hardware), because no board is attached"
    result.stdout.fnmatch_lines([f"mcutool: * uses {place}", f"mcutool: 2 tests used {place}"])
    junit = (pytester.path / "out.xml").read_text()
    assert junit.count('name="mcutool_on" value="emulator"') == 2


def test_the_simulator_follows_the_boards_state(emulator, summing):
    with emulator.lend() as board:
        with pytest.raises(mcutool.UsageError, match=r"board\.load"):
            board.invoke([1])
        board.load(summing)
        reused = np.array([2], np.int32)
        assert board.invoke(reused) == (2,)
        reused[0] = 3
        assert board.check(reused) == (5,)
        assert board.check([1]) == (6,)
        board.invoke([9])
        board.reset()
        assert board.check([4]) == (4,)
        assert board.cycles is None


def test_each_test_starts_afresh_and_a_difference_fails_it(emulator, summing):
    with emulator.lend() as board:
        board.load(summing)
        assert board.check([1]) == (1,)
        board._loaded.device.infer([np.int32(10).tobytes()])
        with pytest.raises(AssertionError, match=r"nrf52 emulator differs.* is 12, not 2"):
            board.check([1])


def test_a_model_is_built_again_only_when_its_file_changes(emulator, tmp_path):
    before = len(emulator._builds)
    with emulator.lend() as board:
        for weight in (2, 3, 3):
            board.load(summing_model(tmp_path / "model.circle", weight))
            assert board.invoke([1]) == (weight,)
    assert len(emulator._builds) == before + 2


@pytest.mark.parametrize(
    ("on", "probes", "message"),
    [
        ("board", [], "No nrf52 board"),
        (None, ["77"], "No nrf52 board"),
        ("sim", [], "board or emulator"),
    ],
)
def test_what_was_asked_for_is_never_replaced_by_the_emulator(monkeypatch, on, probes, message):
    monkeypatch.setattr("mcutool.flashing.session.connected_probes", list)
    monkeypatch.setattr("serial.tools.list_ports.comports", list)
    with pytest.raises(mcutool.McutoolError, match=message):
        Bench.choose("nrf52", on, probes)
