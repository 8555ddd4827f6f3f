"""`mcutool ops`."""

import mcutool
from mcutool.cli import views
from mcutool.cli.terminal import show


def ops(*, markdown: bool = False) -> None:
    """List the operators, with the types, reference and tolerance of each.

    Example: `mcutool ops`

    Parameters
    ----------
    markdown
        Print the table that the manual has.
    """
    show(*(views.operator_table if markdown else views.operators)(mcutool.operators()))
