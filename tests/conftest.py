import gc
import os
from pathlib import Path
from unittest import mock

import pytest

from mcutool.cli import main


def pytest_configure():
    """Workers inherit this. Idle BLAS threads spin, on cores that the other workers need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """Modules and tests last to the end, so the garbage collector need not walk them again."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def no_real_boards():
    """A kit on the developer's desk would otherwise be found, and flashed."""
    with (
        mock.patch("serial.tools.list_ports.comports", list),
        mock.patch("mcutool.device.flashing.drive._volumes", list),
    ):
        yield


@pytest.fixture(autouse=True, scope="session")
def bytecode_for_subprocesses():
    """Container images often turn it off, and then each command compiles the package anew."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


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
