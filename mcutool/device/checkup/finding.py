"""What a check reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One program, library, probe or port."""

    name: str
    status: Literal["ok", "missing", "unusable"]
    detail: str
    """Its version and purpose, or what is wrong with it."""
    remedy: str = ""
    """What to install or permit."""
    boards: tuple[str, ...] = ()
    """The boards that it serves or, unless it is ok, would serve."""


def failure(name: str, error: Exception, remedy: str) -> Finding:
    return Finding(name, "unusable", f"{type(error).__name__}: {error}", remedy)


def reinstall(package: str) -> str:
    return f"Install {package} again: run pip uninstall {package}, then install mcutool as before."
