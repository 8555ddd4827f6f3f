"""Numbers of bytes, as data sheets and linker scripts write them."""

import re
from fractions import Fraction

from mcutool.support.errors import UsageError

_SIZE = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?) *(?:([KM])i?)?B?", re.IGNORECASE | re.ASCII)
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}


def parse_size(size: int | str) -> int:
    """K is 1,024 bytes in any spelling, since that is how memories are made."""
    if not isinstance(size, str):
        if size < 0:
            raise UsageError(f"The size {size} is negative.", "Give a number of bytes.")
        return size
    found = _SIZE.fullmatch(size.strip())
    # In 1,500K or 32.768 the mark could be either a decimal one or one for thousands.
    if not found or ("," if found[2] else ".") in found[1]:
        raise UsageError(f"{size!r} is not a size.", "Write it as 32768, 32K or 1.5M.")
    return int(Fraction(found[1].replace(",", "")) * _UNITS[(found[2] or "").upper()])


class OptionalSize:
    """A dataclass field that is given as a number or as text, and reads as a number."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> int | None:
        return None if instance is None else vars(instance)[self._name]

    def __set__(self, instance: object, size: int | str | None) -> None:
        vars(instance)[self._name] = None if size is None else parse_size(size)
