"""`mcutool boards`."""

import mcutool
from mcutool.cli import views
from mcutool.cli.terminal import show


def boards() -> None:
    """List the boards.

    Example: `mcutool boards`
    """
    show(*views.boards(mcutool.boards()))
