"""Programs boards. pyOCD is slow to import, and so waits until a probe is needed."""

from mcutool.device.flashing.probes import (
    Probe,
    choose_probe,
    find_probes,
    no_board,
    probe_behind,
    probe_for,
)
from mcutool.device.flashing.request import Erasing

__all__ = [
    "Erasing",
    "Probe",
    "choose_probe",
    "find_probes",
    "no_board",
    "probe_behind",
    "probe_for",
]
