"""Refuses options of the wrong kind, which Python callers can give."""

from collections.abc import Sequence
from typing import get_args

from mcutool.support.errors import UsageError


def require_choice(name: str, given: object, literal: object) -> None:
    if given not in (choices := get_args(literal)):
        raise UsageError(f"{name} cannot be {given!r}.", f"Choose among {', '.join(choices)}.")


def require_list(name: str, given: object) -> None:
    """A lone path or name would otherwise be taken letter by letter."""
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise UsageError(f"{name} is not a list.", f"Write {name}=[...], even for one.")
