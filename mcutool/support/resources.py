"""Finds the data folders: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

BOARDS = _ROOT / "boards"
FIRMWARE = _ROOT / "firmware"
TEMPLATES = _ROOT / "templates"
