"""Skips for what a user's machine may lack. Under CI, nothing is allowed to be missing."""

import importlib
import os
import shutil
from pathlib import Path

import pytest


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
    folder = os.environ.get("MCUTOOL_CORPUS")
    return Path(folder) if folder else _missing("the corpus (MCUTOOL_CORPUS)")
