"""The part of a page that a command writes."""

from collections.abc import Callable
from pathlib import Path

import mcutool

DOCS = Path(__file__).parents[1] / "docs"
_END = "<!-- end -->"


def rewrite(page: Path, command: str, measure: Callable[[], str]) -> None:
    """Finds the place first, since measuring takes minutes. It prints the new part too."""
    begin = f"<!-- begin: {command} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(begin)
    _, end, after = rest.partition(_END)
    if not end:
        raise mcutool.UsageError(
            f"{page} has no place for the tables.", f"Add the lines {begin} and {_END} to it."
        )
    tables = measure()
    page.write_text(f"{before}{begin}\n\n{tables}{_END}{after}", encoding="utf-8")
    print(tables, end="")
