"""`mcutool doctor`."""

import mcutool
from mcutool.cli import doctor_view
from mcutool.cli.terminal import show


def doctor() -> None:
    """List compilers, emulators, probes and ports, and what to install or permit.

    Example: `mcutool doctor`
    """
    show(*doctor_view.diagnosis(mcutool.doctor()))
