"""Checks the name of a library, which prefixes its C API and files, and keeps symbols unique.

The names of steps and their constants are composed in `steps.py`.
"""

import re
from collections import Counter
from collections.abc import Sequence

from mcutool.support.errors import UsageError

_LONGEST = 48
_LONGEST_SYMBOL = 88
"""So that any fits a line."""
# NAME.h would hide a standard header, or NAME_t redefine a standard type or one of ours.
# Windows takes the last few for devices, whatever their suffix.
_RESERVED = re.compile(
    r"mcu(_.*)?|std\w+|u?int(_least|_fast)?(\d+|ptr|max)|s?size|ptrdiff|wchar|wint|max_align"
    r"|assert|complex|ctype|errno|features|fenv|float|inttypes|limits|locale|math|newlib|setjmp"
    r"|signal|strings?|time|clock|div|double|off|mode|key|id|pid|timer|unistd"
    r"|aux|con|nul|prn|(com|lpt)\d",
    re.IGNORECASE,
)


class Symbols:
    """The generated identifiers of one translation unit."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def claim(self, *words: str) -> str:
        """`words` joined, with a number after them if that name is taken."""
        stem = name = "_".join(words)[:_LONGEST_SYMBOL]
        while self._uses[name]:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 1
        return name


def _is_usable(name: str) -> bool:
    is_identifier = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
    return bool(is_identifier) and len(name) <= _LONGEST and not _RESERVED.fullmatch(name)


def check_names(names: Sequence[str]) -> Sequence[str]:
    seen: set[str] = set()
    for name in names:
        _check_name(name)
        # Macros are in upper case, and many file systems ignore case.
        if name.lower() in seen:
            raise UsageError(
                f"Two models would both be called {name.lower()!r} in C.",
                "Give --name once for each model, with names that differ by more than case.",
            )
        seen.add(name.lower())
    return names


def joint_name(names: Sequence[str]) -> str:
    """The prefix of the files and symbols that models generated together share."""
    joined = "_and_".join(names)
    return joined if len(joined) <= _LONGEST else f"{names[0]}_and_others"


def _check_name(name: str) -> None:
    if not _is_usable(name):
        raise UsageError(
            f"{name!r} cannot name a C library.",
            f"Use up to {_LONGEST} ASCII letters, digits and underscores, starting with a letter, "
            f"and avoid the names of C's own headers and types, and of Windows's devices: "
            f"for instance {name_from(name)!r}.",
        )


def name_from(text: str) -> str:
    """A usable name that resembles `text`, such as a file's stem."""
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:_LONGEST]
    return name if _is_usable(name) else f"model_{name}"[:_LONGEST].rstrip("_")
