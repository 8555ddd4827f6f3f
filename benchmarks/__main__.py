"""The command."""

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
    cc: str | None = None,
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
        A compiler in place of the built-in clang.
    page
        The Markdown file whose marked part is replaced.
    """

    def tables() -> str:
        return "".join(section(list(measure_all(folder, name, peer, cc))) for name in board)

    rewrite(page, "python -m benchmarks", tables)


if __name__ == "__main__":
    try:
        cyclopts.run(main)
    except mcutool.McutoolError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
