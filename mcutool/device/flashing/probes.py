"""Finds debug probes, and the serial ports that are part of them."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import serial
from serial.tools import list_ports

from mcutool.device.flashing.request import Erasing, Programmed
from mcutool.device.harness import Device, Timeouts, find_ports
from mcutool.device.harness.session import Build
from mcutool.optional import PYOCD
from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.board import Board

_SEGGER = 0x1366


@dataclass(frozen=True)
class Probe:
    """A debug probe, which flashes through pyOCD."""

    id: str
    description: str
    ports: tuple[str, ...]
    """The serial ports of the same USB device."""

    def program(self, board: Board, image: bytes, erasing: Erasing) -> Programmed:
        from mcutool.device.flashing.programmer import program

        return program(board, image, self.id, erasing)

    def open_mailbox(
        self, build: Build, board: Board, timeouts: Timeouts, recover: bool = False
    ) -> AbstractContextManager[Device]:
        """Reaches a chip that already holds `build`, and times its clock."""
        from mcutool.device.flashing.attaching import attach

        return attach(build, board, self.id, timeouts, recover)


def find_probes() -> list[Probe]:
    """Those that pyOCD can drive now. This does not touch the chips behind them."""
    PYOCD.require()
    from mcutool.device.flashing.session import connected_probes, searching

    with searching():
        probes = [
            Probe(each.unique_id, each.description, _ports_of(each.unique_id))
            for each in connected_probes()
        ]
    return sorted(probes, key=lambda probe: probe.id)


def choose_probe(board: Board, wanted: str | None) -> Probe:
    """The probe whose id is or contains `wanted`, or else the only one that suits the board."""
    probes = find_probes()
    if not probes:
        raise _no_probe(board)
    if wanted is None:
        kit_ports = set(find_ports(board))
        suitable = [probe for probe in probes if kit_ports.intersection(probe.ports)]
        if kit_ports and not suitable:
            raise _no_probe(board)
        suitable = suitable or probes
    else:
        suitable = [probe for probe in probes if _plain(probe.id) == _plain(wanted)] or [
            probe for probe in probes if wanted and wanted.lower() in probe.id.lower()
        ]
    if not suitable:
        raise BoardError(
            f"No attached probe has the id {wanted!r}. There is:\n{_listing(probes)}",
            "Give --probe one of these ids, or plug that probe in.",
        )
    if len(suitable) > 1:
        raise UsageError(
            f"Several probes could be meant:\n{_listing(suitable)}",
            "Choose one with --probe ID. Any part of an id will do, if no other has it.",
        )
    return suitable[0]


def probe_for(board: Board, probe_id: str | None, port: str | None) -> Probe | None:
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


def probe_behind(port: str) -> Probe | None:
    """The probe that a serial port is part of. A plain adapter or a remote port has none."""
    try:
        # A URL such as spy:// or hwgrep:// leads to a device of this computer.
        device = usual_name(serial.serial_for_url(port, do_not_open=True).port or port)
    except (OSError, ValueError):
        return None  # Opening the port will say what is wrong with it.
    for listed in list_ports.comports():
        if usual_name(listed.device) == device:
            return next((probe for probe in find_probes() if listed.device in probe.ports), None)
    return None


def usual_name(device: str) -> str:
    r"""Linux has links to a port, Windows has \\.\COM10, and macOS has tty.NAME and cu.NAME."""
    real = os.path.realpath(device.removeprefix("\\\\.\\"))
    return os.path.normcase(real.replace("/dev/tty.", "/dev/cu."))


def _plain(serial_number: str) -> str:
    """USB pads a J-Link's number with zeros, and Windows changes the case of letters."""
    return serial_number.lstrip("0").lower()


def _ports_of(probe_id: str) -> tuple[str, ...]:
    return tuple(
        port.device
        for port in sorted(list_ports.comports())
        if port.serial_number and _plain(port.serial_number) == _plain(probe_id)
    )


def _listing(probes: Sequence[Probe]) -> str:
    return "\n".join(
        f"  {probe.id}  {probe.description}  {' '.join(probe.ports)}".rstrip() for probe in probes
    )


def _no_probe(board: Board) -> BoardError:
    ports = find_ports(board)
    if not ports:
        return no_board(board)
    if any(port.vid == _SEGGER and port.device in ports for port in list_ports.comports()):
        remedy = "Install SEGGER's J-Link Software Pack, whose library drives this kit's probe."
    else:
        remedy = "Close other debuggers. On Linux, install pyOCD's udev rules and plug it in again."
    return BoardError(
        f"A board is on {ports[0]}, but its debug probe cannot be reached.",
        f"{remedy} To do without the probe, write firmware.hex from `mcutool build` with another "
        "tool and add --no-flash, or use --on emulator.",
    )


def no_board(board: Board) -> BoardError:
    if board.has_mailbox:
        return BoardError(
            f"No debug probe is attached, and nothing else reaches the {board.name}.",
            "Plug one in, with a cable that carries data; `mcutool doctor` shows what this "
            "computer sees. Without the chip, use `mcutool test --on host`.",
        )
    return BoardError(
        f"No {board.name} board is attached.",
        "Plug in its debug USB socket, with a cable that carries data, and switch it on; "
        "`mcutool doctor` shows what this computer sees. Without a board, use "
        "`mcutool test --on emulator`. For one that is already flashed, add --port and --no-flash.",
    )
