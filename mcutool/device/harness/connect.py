"""The ways to reach a runner. Each yields a device that is ready for inferences."""

import errno
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import serial
from serial.tools import list_ports

from mcutool.device.harness import qemu, renode
from mcutool.device.harness.device import Device
from mcutool.device.harness.emulated import UnicornTransport
from mcutool.device.harness.link import Link, Timeouts
from mcutool.device.harness.mailbox import MailboxTransport
from mcutool.device.harness.process import open_program
from mcutool.device.harness.transport import SerialTransport, Transport
from mcutool.device.toolchain import Firmware, HostProgram, OwnFirmware
from mcutool.support.errors import BoardError
from mcutool.targets.board import Board


def _open_rp2040(firmware: Firmware, timeouts: Timeouts) -> AbstractContextManager[Transport]:
    from mcutool.device.harness.rp2040 import Rp2040Transport  # rp2040py takes long to import.

    return Rp2040Transport(firmware, timeouts)


@contextmanager
def _open_renode(firmware: Firmware, timeouts: Timeouts) -> Iterator[Transport]:
    board = firmware.board
    if board.has_mailbox:
        with renode.open_renode_memory(firmware, timeouts) as memory:
            yield MailboxTransport(memory.transport.name, memory, board, timeouts)
    else:
        with renode.open_renode(firmware, timeouts) as transport:
            yield transport


_DEFAULT_TIMEOUTS = Timeouts()
_RP2040PY_SLOWDOWN = 5
_EMULATORS: dict[str, Callable[[Firmware, Timeouts], AbstractContextManager[Transport]]] = {
    "qemu": qemu.open_qemu,
    "renode": _open_renode,
    "rp2040py": _open_rp2040,
    "unicorn": UnicornTransport,
}
_TICKS_PER_INSTRUCTION = {
    "qemu": qemu.ticks_per_instruction,
    "renode": renode.ticks_per_instruction,
}
"""Of the emulators in which an instruction is not one tick of the core's timer."""


def find_ports(board: Board) -> list[str]:
    """The serial ports whose USB ids are the board's. Only a handshake tells what runs there."""
    ports = sorted(list_ports.comports())
    return [port.device for port in ports if (port.vid, port.pid) in board.usb_ids]


@contextmanager
def open_port(
    firmware: Firmware | OwnFirmware, port: str, timeouts: Timeouts = _DEFAULT_TIMEOUTS
) -> Iterator[Device]:
    """Reaches a board that already holds `firmware`, by port name or pyserial URL."""
    # pyserial refuses a write timeout for RFC 2217, whose socket has one of its own.
    is_rfc2217 = port.lower().startswith("rfc2217://")
    try:
        opened = serial.serial_for_url(
            port,
            baudrate=firmware.board.uart.baud if isinstance(firmware, Firmware) else firmware.baud,
            timeout=timeouts.reply_seconds,
            write_timeout=None if is_rfc2217 else timeouts.reply_seconds * timeouts.attempts,
            exclusive=True,
        )
    except (OSError, ValueError) as error:
        raise _cannot_open(port, error) from error
    with opened:
        yield Device(Link(SerialTransport(f"the device on {port}", opened), timeouts), firmware)


@contextmanager
def open_emulator(firmware: Firmware, timeouts: Timeouts = _DEFAULT_TIMEOUTS) -> Iterator[Device]:
    board = firmware.board
    assert board.emulator is not None
    ticks_per_count = _TICKS_PER_INSTRUCTION.get(board.emulator, lambda _: 1.0)(board)
    slowdown = _RP2040PY_SLOWDOWN if board.emulator == "rp2040py" else 1
    with _EMULATORS[board.emulator](firmware, timeouts) as transport:
        yield Device(Link(transport, timeouts), firmware, ticks_per_count, slowdown)


@contextmanager
def open_host(program: HostProgram, timeouts: Timeouts = _DEFAULT_TIMEOUTS) -> Iterator[Device]:
    with open_program(program, timeouts) as pipes:
        yield Device(Link(pipes, timeouts), program)


def _cannot_open(port: str, error: OSError | ValueError) -> BoardError:
    number = error.errno if isinstance(error, OSError) else None
    if number in (errno.EBUSY, errno.EAGAIN):
        return BoardError(f"The port {port} is busy.", "Close the program that is using it.")
    if number == errno.EACCES:
        return BoardError(
            f"You are not permitted to open the port {port}.",
            "Join the group that owns it (often dialout), and log in again.",
        )
    if number == errno.ENOENT:
        return BoardError(
            f"There is no port {port}.", "Plug the board in, and check the port's name."
        )
    return BoardError(
        f"The port {port} cannot be opened: {error}.",
        "Check its name, that the board is plugged in, and that no other program is using it.",
    )
