"""`mcutool doctor`."""

import mcutool
from mcutool.cli.terminal import show
from mcutool.reports.text import doctor as view


def doctor() -> None:
    """List compilers, emulators, probes and ports, and what to install or permit.

    Example: `mcutool doctor`
    """
    show(*view.diagnosis(mcutool.doctor()))
