"""The `board` fixture, in projects of its users."""

import re
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import mcutool
from mcutool import pytest_plugin
from mcutool.device.bench import Bench
from mcutool.ir.graph import DType, Tensor
from tests.helpers import flow
from tests.helpers.kits import Kit, attached, conftest_with_kits
from tests.helpers.maker import Maker, save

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
    return Bench.choose("nrf52", None, "emulator", ())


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
            assert ours == {"mcutool.pytest_plugin", "mcutool.support", "mcutool.support.errors"}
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
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.S)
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


def test_two_workers_take_turns_on_one_probe(pytester, project, summing):
    pytester.makeconftest(conftest_with_kits("682000001", "682000002"))
    pytester.makepyfile(f"""
        import os
        from conftest import KITS
        def test_alone(board):
            os.mkdir("in use")
            board.load({str(summing)!r})
            assert board.check([3]) == (3,)
            assert (board.on, board.probe) == ("board", "682000002")
            assert [kit.chip.written_words > 0 for kit in KITS] == [False, True]
            os.rmdir("in use")
    """)
    result = project("-q", "-n", "2", "--dist=each", "--mcutool-board=nrf52", "--mcutool-probe=002")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["mcutool: 1 test used the nrf52 board on probe 682000002"])


def test_tests_get_a_probe_each_and_the_next_one_waits(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    with attached(Kit("1"), Kit("a/2"), Kit("3", board="microbit-v2")):
        bench = Bench.choose("nrf52", None, None, ())

    def borrow():
        with bench.lend() as board:
            return board.probe

    with ThreadPoolExecutor() as pool, bench.lend() as first:
        with bench.lend() as second:
            assert (first.probe, second.probe) == ("1", "a/2")
            third = pool.submit(borrow)
            with pytest.raises(TimeoutError):
                third.result(timeout=0.5)
        assert third.result(timeout=30) == "a/2"


def test_a_boards_folder_is_relative_to_the_file_that_names_it(pytester, monkeypatch):
    shutil.copytree(ROOT / "boards/nrf52", pytester.path / "mine")
    pytester.makeini("[pytest]\nmcutool_board = mine\nmcutool_on = board")
    monkeypatch.chdir(pytester.mkdir("deeper"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    config = pytester.parseconfig("-p", PLUGIN, "--mcutool-on=emulator")
    assert pytest_plugin.pytest_report_header(config).endswith("the emulated mine (not hardware)")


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


def test_new_weights_beside_an_onnx_file_are_a_new_model(emulator, tmp_path):
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in "xy"]
    weights = numpy_helper.from_array(np.float32([1]), "w")
    graph = helper.make_graph([helper.make_node("Mul", ["x", "w"], ["y"])], "g", *ports, [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    with emulator.lend() as board:
        for weight in (2, 3):
            np.float32([weight]).tofile(tmp_path / "w")
            board.load(tmp_path / "m.onnx")
            assert board.invoke([1.0]) == (weight,)


@pytest.mark.parametrize(
    ("on", "probes", "has_kit", "message"),
    [
        ("board", [], False, "No nrf52 board"),
        (None, ["77"], False, "No nrf52 board"),
        (None, [], True, "SEGGER"),
        ("sim", [], False, "board or emulator"),
    ],
)
def test_hardware_that_cannot_be_had_is_not_replaced_by_the_emulator(on, probes, has_kit, message):
    kits = [Kit()] if has_kit else []
    for kit in kits:
        kit.has_driver = False
    with attached(*kits), pytest.raises(mcutool.McutoolError, match=message):
        Bench.choose("nrf52", None, on, probes)


def test_a_target_on_the_command_line_overrides_the_configured_board(pytester, project, summing):
    pytester.makeconftest(f"""
        import sys
        sys.path.insert(0, {str(ROOT)!r})
        from tests.helpers.debugged_chips import Stm32l475
        from tests.helpers.kits import BareKit, attached
        attachment = attached(BareKit(Stm32l475()))
        attachment.__enter__()
    """)
    pytester.makepyfile(f"""
        import numpy as np
        def test_sum(board):
            board.load({str(summing)!r})
            assert [board.check(np.int32([3]))[0][0] for _ in range(2)] == [3, 6]
            assert (board.name, board.on, board.probe) == ("stm32l475xg", "board", "P1")
    """)
    pytester.makeini("[pytest]\nmcutool_board = nrf52")
    project("--mcutool-target", "stm32l475xg").assert_outcomes(passed=1)
