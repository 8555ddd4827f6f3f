"""`mcutool boards`."""

import mcutool
from mcutool.cli.terminal import show
from mcutool.reports.text import catalog as view


def boards() -> None:
    """List the boards.

    Example: `mcutool boards`
    """
    show(*view.boards(mcutool.boards()))
