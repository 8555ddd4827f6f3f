from pathlib import Path
from unittest import mock

import pytest

from mcutool.cli import main


@pytest.fixture(autouse=True, scope="session")
def no_real_boards():
    """A kit on the developer's desk would otherwise be found, and flashed."""
    with mock.patch("serial.tools.list_ports.comports", list):
        yield


@pytest.fixture
def example():
    return Path(__file__).parents[1] / "examples" / "digits" / "digits.circle"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder with no board attached: (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
