"""Reads the arguments of layers, in the forms that frameworks take them."""

import difflib
from collections.abc import Collection, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mcutool.ir.graph import Array, Shape
from mcutool.support.errors import UsageError

_MOST_LISTED = 12


def choice(what: str, given: object, known: Collection[str]) -> str:
    if isinstance(given, str) and given in known:
        return given
    listed = list(map(str, known))
    if len(listed) > _MOST_LISTED:
        by_lower_case = {name.lower(): name for name in listed}
        nearest = difflib.get_close_matches(str(given).lower(), by_lower_case, cutoff=0)
        listed = [by_lower_case[name] for name in nearest]
    remedy = f"Choose one such as {', '.join(map(repr, listed))}." if listed else "Leave it out."
    raise UsageError(f"There is no {what} {given!r}.", remedy)


def numbers(what: str, given: ArrayLike) -> Array:
    remedy = "Give numbers, in a NumPy array or in lists of equal lengths."
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"The {what} cannot be read: {error}", remedy) from error
    if values.dtype.kind not in "biuf" or np.isnan(values).any():
        raise UsageError(f"The {what} holds something that is not a real number.", remedy)
    return values


def integers(what: str, given: int | Sequence[int], least: int) -> Shape:
    values = np.array(given, object, ndmin=1).tolist()
    if not all(isinstance(each, Integral) and least <= int(each) < 2**31 for each in values):
        raise UsageError(
            f"The {what} cannot be {given!r}.", f"Give whole numbers of {least} or more."
        )
    return tuple(map(int, values))


def pair(what: str, given: int | Sequence[int], least: int = 1) -> tuple[int, int]:
    values = integers(what, given, least)
    if len(values) not in (1, 2):
        raise UsageError(f"The {what} cannot be {given!r}.", "Give one number, or two.")
    return values[0], values[-1]


def axes_of(given: int | Sequence[int], rank: int) -> Shape:
    axes = integers("axis", given, -rank)
    if any(axis >= rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise UsageError(
            f"{given!r} does not name axes of a tensor that has {rank}.",
            f"Give numbers from {-rank} to {rank - 1}, and no axis twice.",
        )
    return tuple(axis % rank for axis in axes)


def axis_order(given: str, wanted: str) -> Shape:
    """The transposition from one layout to another, each spelt with a letter for an axis."""
    if not isinstance(given, str) or sorted(given) != sorted(wanted):
        raise UsageError(
            f"{given!r} is not a layout of these weights.",
            f"Give the letters of {wanted!r} in the order of their axes.",
        )
    return tuple(map(given.index, wanted))
