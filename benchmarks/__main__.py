"""The command."""

import itertools
import sys
from typing import Annotated

import cyclopts

import mcutool
from benchmarks.page import DOCS, rewrite
from benchmarks.results import measure_all
from benchmarks.table import section


def main(
    folder: cyclopts.types.ExistingDirectory,
    /,
    *,
    board: Annotated[tuple[str, ...], cyclopts.Parameter(consume_multiple=True)] = ("nrf52840",),
    peer: cyclopts.types.ExistingFile | None = None,
    cc: Annotated[tuple[str, ...], cyclopts.Parameter(consume_multiple=True)] = (),
    page: cyclopts.types.ExistingFile = DOCS / "performance.md",
) -> None:
    """Profile models on emulated boards, and rewrite the tables in a page.

    Parameters
    ----------
    folder
        Holds .circle and .tflite files, at any depth. NAME.npz, if present, is NAME's input.
    board
        Each gets a table.
    peer
        A TSV file of another engine's figures. Only the models that it lists for a board's CPU run.
    cc
        Compilers in place of the built-in clang, one for each board. The last serves the rest.
    page
        The Markdown file whose marked part is replaced.
    """

    def tables() -> str:
        compilers = itertools.chain(cc, itertools.repeat(cc[-1] if cc else None))
        pairs = zip(board, compilers, strict=False)
        return "".join(section(list(measure_all(folder, name, peer, each))) for name, each in pairs)

    rewrite(page, "python -m benchmarks", tables)


if __name__ == "__main__":
    try:
        cyclopts.run(main)
    except mcutool.McutoolError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
