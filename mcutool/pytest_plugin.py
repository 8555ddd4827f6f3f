"""Gives users' own tests the `board` fixture.

pytest imports this in every project that has mcutool installed, so the rest of mcutool is imported
only once a board has been named.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from mcutool.support.errors import McutoolError

if TYPE_CHECKING:
    from mcutool.device.bench import Bench
    from mcutool.device.board_under_test import BoardUnderTest

_BENCH: pytest.StashKey[Bench | str] = pytest.StashKey()
"""Where this run's tests go, or why they cannot run."""
_KEY = "mcutool"
_RAN_ON = "mcutool_on"
_NO_BOARD = (
    "The board fixture needs to know which board.\n"
    "Add --mcutool-board NAME, or set mcutool_board in pytest's configuration file."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    # The prefix keeps these from clashing with a project's own --board.
    group = parser.getgroup("mcutool", "on-device tests with mcutool's board fixture")
    for name, metavar, text in (
        ("board", "BOARD", "A name from `mcutool boards`, or a board's folder."),
        ("target", "CHIP", "In place of a board, pyOCD's name for a chip on a debug probe."),
        ("on", "WHERE", "board or emulator. By default, an attached board or else the emulator."),
    ):
        group.addoption(f"--mcutool-{name}", metavar=metavar, help=text)
        parser.addini(f"mcutool_{name}", text)
    text = "Use only these debug probes, by their ids in `mcutool doctor`."
    group.addoption(
        "--mcutool-probe", metavar="ID", action="append", help=f"{text} May be repeated."
    )
    parser.addini("mcutool_probe", text, type="args")


def pytest_report_header(config: pytest.Config) -> str | None:
    bench = _bench(config)
    if isinstance(bench, str):
        return None if bench == _NO_BOARD else f"mcutool: {bench}"
    return f"mcutool: the board fixture uses {bench}"


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Tells an xdist worker the choice. It could miss a probe that another worker has open."""
    bench = _bench(node.config)
    node.workerinput[_KEY] = bench if isinstance(bench, str) else bench.fields()


@pytest.fixture
def board(request: pytest.FixtureRequest) -> Iterator[BoardUnderTest]:
    """An attached board or else its emulator, which this test has to itself."""
    bench = _bench(request.config)
    if isinstance(bench, str):
        pytest.fail(bench, pytrace=False)
    with bench.lend() as lent:
        request.node.user_properties += [("mcutool_board", lent.name), (_RAN_ON, lent.on)]
        if lent.probe:
            request.node.user_properties.append(("mcutool_probe", lent.probe))
        yield lent


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Says it again, because -q hides the header."""
    tests = {
        report.nodeid
        for outcome in ("passed", "failed", "xfailed", "xpassed")
        for report in terminalreporter.stats.get(outcome, ())
        if _RAN_ON in dict(getattr(report, "user_properties", ()))
    }
    if tests:
        count = f"{len(tests)} test{'' if len(tests) == 1 else 's'}"
        terminalreporter.write_line(f"mcutool: {count} used {_bench(terminalreporter.config)}")


def _bench(config: pytest.Config) -> Bench | str:
    if _BENCH not in config.stash:
        config.stash[_BENCH] = _choose_bench(config)
    return config.stash[_BENCH]


def _choose_bench(config: pytest.Config) -> Bench | str:
    chosen = getattr(config, "workerinput", {}).get(_KEY)
    if isinstance(chosen, str):
        return chosen
    name, target = _board_and_target(config)
    if not (name or target):
        return _NO_BOARD
    from mcutool.device.bench import Bench

    if chosen:
        return Bench(*chosen)
    on = config.getoption("mcutool_on") or config.getini("mcutool_on") or None
    probes = config.getoption("mcutool_probe") or config.getini("mcutool_probe")
    try:
        return Bench.choose(name or None, target or None, on, probes)
    except McutoolError as error:
        # Not raised, so that tests that need no board can still run.
        return f"{error}\nUnder pytest, choose with --mcutool-on emulator or --mcutool-probe ID."


def _board_and_target(config: pytest.Config) -> tuple[str, str]:
    """From the command line if it has either, and otherwise from the configuration file."""
    keys, base = ("mcutool_board", "mcutool_target"), config.invocation_params.dir
    name, target = map(config.getoption, keys)
    if not (name or target):
        name, target = map(config.getini, keys)
        base = config.inipath.parent if config.inipath else base
    return name and _anchored(name, base), target


def _anchored(name: str, base: Path) -> str:
    """A folder is relative to where it was written, and tests may change the current one."""
    from mcutool.targets.board import board_names

    folder = Path(base, name)
    return str(folder) if name.lower() not in board_names() and folder.exists() else name
