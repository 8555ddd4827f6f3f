"""Runs an image in QEMU, with the board's UART on a loopback socket.

Standard input will not do: on Windows, QEMU drops each byte 13 that comes by it.
"""

import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcutool.device.harness.link import Timeouts
from mcutool.device.harness.process import LOOPBACK, ProcessTransport, SocketTransport
from mcutool.device.toolchain import Firmware
from mcutool.device.toolchain.firmware import ELF
from mcutool.device.toolchain.workspace import open_workspace
from mcutool.support.errors import DoesNotFitError, ToolchainError
from mcutool.targets.architecture import RISCV
from mcutool.targets.board import Board

_BOOTLOADER = "bootloader.bin"
_VECTOR_BYTES = 64
_START_SECONDS = 30
_ICOUNT_SHIFTS = range(7, 11)
"""An instruction takes 2**shift ns of virtual time."""


@contextmanager
def open_qemu(firmware: Firmware, timeouts: Timeouts) -> Iterator[SocketTransport]:
    board, architecture = firmware.board, firmware.board.architecture
    qemu = architecture.qemu
    if (program := shutil.which(qemu)) is None:
        raise ToolchainError(
            f"Emulating the {board.name} board needs {qemu}, which was not found.",
            f"Install QEMU 7.2 or later (on Debian, the package {architecture.qemu_package}).",
        )
    _check_fit(firmware)
    files = {ELF: firmware.elf, _BOOTLOADER: firmware.image[:_VECTOR_BYTES]}
    with socket.create_server((LOOPBACK, 0)) as server, open_workspace(files) as workspace:
        name, command = f"the emulated {board.name}", [program, *_arguments(board, server)]
        with (
            ProcessTransport(name, command, workspace, timeouts, ends_with_input=False) as process,
            _accept(server, process, timeouts) as connection,
        ):
            yield SocketTransport(process, connection, timeouts)


def ticks_per_instruction(board: Board) -> float:
    return float(2 ** _icount_shift(board) * 1e-9 * board.clock_hz)


def _icount_shift(board: Board) -> int:
    """One at which an instruction takes over two ticks of the timer, so counts round exactly."""
    enough = (shift for shift in _ICOUNT_SHIFTS if 2**shift * board.clock_hz > 2e9)
    return next(enough, _ICOUNT_SHIFTS[-1])


def _accept(server: socket.socket, process: ProcessTransport, timeouts: Timeouts) -> socket.socket:
    server.settimeout(timeouts.reply_seconds)
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(TimeoutError):
            return server.accept()[0]
        process.receive()  # Raises if QEMU has ended.
    raise ToolchainError(
        f"QEMU did not connect its UART within {_START_SECONDS} s.",
        f"Check that programs on this computer may connect to {LOOPBACK}.",
    )


def _arguments(board: Board, server: socket.socket) -> list[str]:
    assert board.qemu is not None
    arguments = [
        *("-machine", board.qemu.machine, "-kernel", ELF),
        *(word for setting in board.qemu.globals for word in ("-global", setting)),
        *("-icount", f"shift={_icount_shift(board)}", "-display", "none", "-monitor", "none"),
        *("-serial", "null") * board.qemu.serial,
        *("-chardev", f"socket,id=uart,host={LOOPBACK},port={server.getsockname()[1]},nodelay=on"),
        *("-serial", "chardev:uart"),
    ]
    if board.architecture == RISCV:
        # The loader starts the core at the image, in place of QEMU's firmware and any bootloader.
        arguments += ["-bios", "none", "-device", f"loader,addr={board.image_origin},cpu-num=0"]
    elif board.application_offset:
        # A copy of the image's vectors stands in for the bootloader that would start it.
        loader = f"loader,file={_BOOTLOADER},addr={board.flash.origin},force-raw=on"
        arguments += ["-device", loader]
    return arguments


def _check_fit(firmware: Firmware) -> None:
    board, qemu = firmware.board, firmware.board.qemu
    assert qemu is not None
    for memory, needed, room in (
        ("flash", board.application_offset + firmware.flash_bytes, qemu.flash_bytes),
        ("RAM", firmware.ram_bytes, qemu.ram_bytes),
    ):
        if room is not None and needed > room:
            raise DoesNotFitError(
                f"The model fits {board.name} but not its emulator: it needs {needed:,} bytes of "
                f"{memory}, and QEMU's {qemu.machine} has {room:,}.",
                "Use --on board or --on host, or emulate a board with the same core and more room.",
            )
