"""`mcutool ops`."""

import mcutool
from mcutool.cli.terminal import show
from mcutool.reports.text import catalog as view


def ops(*, markdown: bool = False) -> None:
    """List the operators, with the types, reference and tolerance of each.

    Example: `mcutool ops`

    Parameters
    ----------
    markdown
        Print the table that the manual has.
    """
    show(*(view.operator_table if markdown else view.operators)(mcutool.operators()))
