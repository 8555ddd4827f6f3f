"""Runs an image in Renode. A script there connects the UART, or memory, to a loopback socket.

Renode's own terminals will not do: one needs a pty, and the other listens on every interface.
"""

import os
import re
import shutil
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mcutool.codegen.render import render
from mcutool.device.harness.link import Timeouts
from mcutool.device.harness.process import LOOPBACK, ProcessTransport, SocketTransport
from mcutool.device.harness.renode_platform import PLATFORM, platform_files
from mcutool.device.image import symbol_extent
from mcutool.device.toolchain import Firmware
from mcutool.device.toolchain.firmware import BIN
from mcutool.device.toolchain.workspace import open_workspace
from mcutool.support.errors import BoardError, ToolchainError, UsageError
from mcutool.targets.board import Board
from mcutool.targets.board.families import vectors_offset

PROGRAM = "renode"
INSTALL = "Install Renode 1.16 or later (conda-forge has it as renode-cli), and add it to PATH."

_START_SECONDS = 120
_MIPS = (100, 50, 25, 20, 10, 5, 2, 1)
"""At each, an instruction takes whole nanoseconds."""
_UNKNOWN_CLOCK_HZ = 250_000_000
_ACCESS = struct.Struct("<?Ii")
"""Whether it is a write, the address and the size."""
# The history would otherwise go to the user's own.
_CONFIG = b"[general]\nhistory-path = history\n"


@dataclass(frozen=True)
class Installation:
    program: Path

    @classmethod
    def find(cls) -> "Installation | None":
        found = shutil.which(PROGRAM)
        return cls(Path(found).resolve()) if found else None

    @property
    def environment(self) -> dict[str, str]:
        """Conda's launcher needs these, which are set only while its environment is active."""
        prefix = self.program.parent.parent
        if not (prefix / "libexec" / "renode-cli").is_dir():
            return dict(os.environ)
        dotnet = prefix / "lib" / "dotnet"
        return {**os.environ, "CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(dotnet)}

    @property
    def roots(self) -> list[Path]:
        """Where its `platforms` may be: in an archive, an installer's folder, conda or Linux."""
        folder = self.program.parent
        return [folder, folder.parent, folder.parent / "share" / "renode-cli", Path("/opt/renode")]


@dataclass(frozen=True)
class RenodeMemory:
    """Reads and writes while the core runs, as a debug probe does."""

    transport: SocketTransport
    timeouts: Timeouts

    def read(self, address: int, size: int) -> bytes:
        self.transport.send(_ACCESS.pack(False, address, size))
        data, deadline = b"", time.monotonic() + self.timeouts.inference_seconds
        while len(data) < size:
            if time.monotonic() > deadline:
                raise BoardError("Renode has stopped answering.", "Run the command again.")
            data += self.transport.receive()
        return data

    def write(self, address: int, data: bytes) -> None:
        self.transport.send(_ACCESS.pack(True, address, len(data)) + data)


@contextmanager
def open_renode(firmware: Firmware, timeouts: Timeouts) -> Iterator[SocketTransport]:
    """The UART that the board names."""
    assert firmware.board.renode is not None
    with _start(firmware, timeouts, firmware.board.renode.uart) as transport:
        yield transport


@contextmanager
def open_renode_memory(firmware: Firmware, timeouts: Timeouts) -> Iterator[RenodeMemory]:
    with _start(firmware, timeouts, None) as transport:
        yield RenodeMemory(transport, timeouts)


def ticks_per_instruction(board: Board) -> float:
    return _clock_hz(board) / (_mips(board) * 1e6)


def _clock_hz(board: Board) -> int:
    return board.clock_hz or _UNKNOWN_CLOCK_HZ


def _mips(board: Board) -> int:
    """One at which an instruction takes over two ticks of the timer, so counts round exactly."""
    return next((mips for mips in _MIPS if 2e6 * mips < _clock_hz(board)), _MIPS[-1])


@contextmanager
def _start(firmware: Firmware, timeouts: Timeouts, uart: str | None) -> Iterator[SocketTransport]:
    board = firmware.board
    if (renode := Installation.find()) is None:
        raise ToolchainError(
            f"Emulating the {board.name} board needs Renode, which was not found.",
            f"{INSTALL} These need no install: --on host, and --board nrf52840 for a Cortex-M4.",
        )
    files = platform_files(board, renode.roots, _clock_hz(board))
    with socket.create_server((LOOPBACK, 0)) as server:
        files |= {
            BIN: firmware.image,
            "config": _CONFIG,
            "start.resc": render("renode/start.resc.j2", platform=PLATFORM).encode(),
            "serve.py": _script(firmware, uart, server.getsockname()[1]),
        }
        name = f"the emulated {board.name}"
        command = [
            str(renode.program),
            "--console",
            "--disable-gui",
            "--plain",
            "--config",
            "config",
        ]
        with (
            open_workspace(files) as workspace,
            ProcessTransport(
                name,
                command,
                workspace,
                timeouts,
                ends_with_input=False,
                # It is killed in the end, and so cannot remove its temporary files.
                environment=renode.environment | {"TMPDIR": str(workspace.folder)},
            ) as process,
            _accept(server, process, board) as connection,
        ):
            yield SocketTransport(process, connection, timeouts)


def _script(firmware: Firmware, uart: str | None, port: int) -> bytes:
    board = firmware.board
    used = (
        range(board.image_origin, board.image_origin + len(firmware.image)),
        range(board.ram.origin, symbol_extent(firmware.elf, "mcu_bss_end").start),
        symbol_extent(firmware.elf, "guarded"),
    )
    return render(
        "renode/serve.py.j2",
        image=BIN,
        origin=board.image_origin,
        vectors=board.image_origin + vectors_offset(board),
        addresses=[end for memory in used for end in (memory[0], memory[-1])],
        mips=_mips(board),
        clock_hz=_clock_hz(board),
        uart=uart,
        host=LOOPBACK,
        port=port,
    ).encode()


def _accept(server: socket.socket, process: ProcessTransport, board: Board) -> socket.socket:
    assert board.renode is not None
    server.settimeout(0.05)
    output, deadline = b"", time.monotonic() + _START_SECONDS
    try:
        process.send(b"include @start.resc\nquit\n")  # Only a script that fails returns.
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                return server.accept()[0]
            output += process.receive()
    except BoardError as error:
        _, started, said = output.decode(errors="replace").partition("start.resc")
        if not started:
            raise ToolchainError(f"Renode did not start. {error.cause}", INSTALL) from error
        lines = (line.strip() for line in said.partition(") quit")[0].splitlines()[:-1])
        reason = "\n".join(line for line in lines if line and not re.search(r"\[INFO\]", line))
        raise UsageError(
            f"Renode cannot run {board.name} on {board.renode.platform}:\n{reason}",
            "Check that platform, and the [renode] table of the board.toml.",
        ) from error
    raise ToolchainError(
        f"Renode did not connect within {_START_SECONDS} s.",
        f"Check that programs on this computer may connect to {LOOPBACK}.",
    )
