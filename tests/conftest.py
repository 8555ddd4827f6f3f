from pathlib import Path

import pytest

from mcutool.cli import main


@pytest.fixture
def example():
    return Path(__file__).parents[1] / "examples" / "digits" / "digits.circle"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder with no board attached: (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("serial.tools.list_ports.comports", list)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
