"""Starts a plan's generated C, and connects to it: on this computer, an emulator or a board."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.runner import FIRMWARE_NAME, ServedModel, served_model
from mcutool.device import flashing, harness
from mcutool.device.flashing import drive
from mcutool.device.target import Target
from mcutool.device.toolchain import Firmware, OwnFirmware, build_host
from mcutool.device.toolchain.firmware import firmware_for
from mcutool.options.device import DeviceOptions, Where
from mcutool.support.errors import BoardError
from mcutool.support.outputs import StrPath
from mcutool.targets.board import Board, load_board

_USUAL_BAUD = 115_200
_SLOW_RESET_CLOCK_HZ = 2_000_000
_RP2040PY_CLOCK_HZ = 2_000_000
"""About as fast as it runs."""

_log = logging.getLogger("mcutool")


def choose_place(board: StrPath, on: Where | None, device: DeviceOptions) -> Where:
    """Unless told where, tests run on an attached board, else its emulator, else the simulator.

    A kit shows by its serial port, so that a computer with none never loads pyOCD or scans USB.
    """
    if on or device.get("port") or device.get("probe") or not device.get("flash", True):
        return on or "board"
    loaded = load_board(board)
    if harness.find_ports(loaded) or (loaded.has_mailbox and not loaded.emulator):
        return "board"
    if loaded.has_drive and drive.find_drives():
        return "board"
    return "emulator" if loaded.emulator else "sim"


def open_device(target: Target, plan: Plan) -> contextlib.AbstractContextManager[harness.Device]:
    if target.on == "host":
        return harness.open_host(build_host(generate_library(plan, FIRMWARE_NAME), target.cc))
    if target.on == "board" and not target.flash:
        return _open_without_flashing(target, plan, served_model(plan))
    assert target.board is not None
    return open_firmware(target, plan, firmware_for(plan, target.board, target.cc))


def open_firmware(
    target: Target, plan: Plan, firmware: Firmware
) -> contextlib.AbstractContextManager[harness.Device]:
    """Connects to the emulator or to a board, which is flashed first unless the target says no."""
    if target.on == "emulator":
        return harness.open_emulator(firmware, _timeouts(target, plan))
    if not target.flash:
        return _open_without_flashing(target, plan, firmware.model)
    if firmware.board.has_mailbox:
        return _open_mailbox(target, plan, firmware)
    if firmware.board.has_drive:
        return _open_first_that_answers(firmware, _copy(target, firmware), _timeouts(target, plan))
    probe = flashing.probe_for(firmware.board, target.probe, target.port)
    ports = _ports(target, firmware.board, probe)
    if probe and firmware.board.programming:
        probe.program(firmware.board, firmware.image, _erasing(target))
    else:
        lack = (
            f"no probe is part of the port {target.port}, and --probe names none"
            if firmware.board.programming
            else "its board.toml has no [programming] table"
        )
        _log.warning(f"The board is not flashed, so it must already hold this build: {lack}.")
    return _open_first_that_answers(firmware, ports, _timeouts(target, plan))


def _open_without_flashing(
    target: Target, plan: Plan, model: ServedModel
) -> contextlib.AbstractContextManager[harness.Device]:
    """Whoever compiled the firmware, it must come from the same generated sources."""
    board = target.board
    if board is None:
        assert target.port is not None
        firmware = OwnFirmware(model, target.baud or _USUAL_BAUD, None)
        return harness.open_port(firmware, target.port, _timeouts(target, plan))
    if board.has_mailbox:
        return _open_mailbox(target, plan, OwnFirmware(model, board.uart.baud, None))
    if board.has_drive:
        drive.refuse_probe_options(board, target.probe, target.recover)
    probe = flashing.probe_for(board, target.probe, target.port) if target.probe else None
    ports = _ports(target, board, probe)
    firmware = OwnFirmware(model, target.baud or board.uart.baud, board.clock_hz)
    return _open_first_that_answers(firmware, ports, _timeouts(target, plan))


def _open_mailbox(
    target: Target, plan: Plan, build: Firmware | OwnFirmware
) -> contextlib.AbstractContextManager[harness.Device]:
    assert target.board is not None
    probe = flashing.choose_probe(target.board, target.probe)
    if isinstance(build, Firmware):
        probe.program(target.board, build.image, _erasing(target))
    timeouts = harness.Timeouts.allowing(plan.estimated_cycles, _SLOW_RESET_CLOCK_HZ)
    return probe.open_mailbox(build, target.board, timeouts, target.recover)


def _copy(target: Target, firmware: Firmware) -> Sequence[str]:
    """Flashes a board through its drive, and returns the ports on which it may answer."""
    board = firmware.board
    drive.refuse_probe_options(board, target.probe, target.recover)
    port = drive.listed_port(board, target.port) if target.port else None
    if target.port and not port:
        _log.warning(
            "The board is not flashed, so it must already hold this build: "
            f"{target.port} is not a USB port of a {board.name}."
        )
        return [target.port]
    return drive.copy_to_drive(firmware, port).ports


def _erasing(target: Target) -> flashing.Erasing:
    return flashing.Erasing(target.recover, target.overwrite_bootloader, target.slot_bytes)


def _timeouts(target: Target, plan: Plan) -> harness.Timeouts:
    clock_hz = target.board.clock_hz if target.board else None
    if target.on == "emulator" and target.board and target.board.emulator == "rp2040py":
        clock_hz = _RP2040PY_CLOCK_HZ
    return harness.Timeouts.allowing(plan.estimated_cycles, clock_hz)


def _ports(target: Target, board: Board, probe: flashing.Probe | None) -> Sequence[str]:
    if target.port:
        return [target.port]
    if ports := probe.ports if probe else harness.find_ports(board):
        return ports
    if probe is None:
        raise flashing.no_board(board)
    raise BoardError(
        f"The probe {probe.id} has no serial port of its own.",
        f"Name the board's with --port, together with --probe {probe.id}.",
    )


@contextlib.contextmanager
def _open_first_that_answers(
    firmware: Firmware | OwnFirmware, ports: Sequence[str], timeouts: harness.Timeouts
) -> Iterator[harness.Device]:
    """A kit may have several serial ports, of which one reaches the chip."""
    failures = []
    with contextlib.ExitStack() as stack:
        for port in ports:
            try:
                device = stack.enter_context(harness.open_port(firmware, port, timeouts))
            except BoardError as error:
                failures.append(error)
            else:
                yield device
                return
    remedies = dict.fromkeys(failure.remedy for failure in failures)
    raise BoardError("\n".join(failure.cause for failure in failures), "\n".join(remedies))
