"""`mcutool boards`."""

import mcutool
from mcutool.cli import views
from mcutool.cli.terminal import show


def boards() -> None:
    """List the boards."""
    show(*views.boards(mcutool.boards()))
