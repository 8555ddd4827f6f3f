"""Programs boards. pyOCD is slow to import, and so waits until a probe is needed."""

from mcutool.device.flashing.flasher import Erasing, Flasher
from mcutool.device.flashing.probes import Probe, choose_probe, find_probes, no_board, probe_behind
from mcutool.support.errors import UsageError
from mcutool.targets.board import Board

__all__ = ["Erasing", "Flasher", "Probe", "choose_probe", "find_probes", "no_board", "probe_behind"]


def find_flasher(board: Board, probe_id: str | None, port: str | None = None) -> Flasher | None:
    """None unless a probe is named, or the board can be programmed and `port` is a probe's."""
    if probe_id is None and board.programming is None:
        return None
    if not port:
        return choose_probe(board, probe_id)
    # A port that is no probe's may lead to another board, or another room, so nothing is guessed.
    owner = probe_behind(port)
    chosen = owner if probe_id is None else choose_probe(board, probe_id)
    if owner and chosen and owner != chosen:
        raise UsageError(
            f"The port {port} is part of the probe {owner.id}, not of {chosen.id}.",
            "Leave out --port or --probe.",
        )
    return chosen
