"""Skips for what a user's machine may lack. Under CI, no program or module may be missing."""

import importlib
import os
import shutil
from pathlib import Path

import pytest

EFFORT = int(os.environ.get("MCUTOOL_EFFORT", "1"))
"""Multiplies the cases of the tests that take longest."""


def _missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def need_program(name):
    return shutil.which(name) or _missing(f"the program {name}")


def need_module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return _missing(f"the module {name}")


def need_corpus():
    """The corpus is no part of the project, so a fork's CI has none."""
    folder = os.environ.get("MCUTOOL_CORPUS")
    return Path(folder) if folder else pytest.skip("MCUTOOL_CORPUS names no corpus")
