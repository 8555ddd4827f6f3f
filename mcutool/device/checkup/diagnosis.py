"""What this computer has attached and lacks."""

from dataclasses import dataclass

from mcutool.device.checkup import attached, programs
from mcutool.device.checkup.finding import Finding
from mcutool.targets.board import board_names, load_board


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` finds."""

    compilers: tuple[Finding, ...]
    emulators: tuple[Finding, ...]
    probes: tuple[Finding, ...]
    ports: tuple[Finding, ...]


def doctor() -> Diagnosis:
    """Looks for compilers, emulators, probes and ports. A broken one is a finding, not an error."""
    boards = [load_board(name) for name in board_names()]
    return Diagnosis(
        compilers=tuple(programs.compilers()),
        emulators=tuple(programs.emulators(boards)),
        probes=tuple(attached.probes()),
        ports=tuple(attached.ports(boards)),
    )
