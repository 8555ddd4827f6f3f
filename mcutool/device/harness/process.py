"""Transports to a program on this computer: its standard input and output, or a socket."""

import contextlib
import queue
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

from mcutool.device.harness.link import Timeouts
from mcutool.device.toolchain.host import PROGRAM, HostProgram
from mcutool.device.toolchain.workspace import Workspace, open_workspace
from mcutool.support.errors import BoardError, ToolchainError

LOOPBACK = "127.0.0.1"


class ProcessTransport(contextlib.AbstractContextManager["ProcessTransport"]):
    """Leaving the context ends the program, and fails if it crashed or wrote to stderr."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        workspace: Workspace,
        timeouts: Timeouts,
        ends_with_input: bool = True,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self._timeouts = timeouts
        self._ends_with_input = ends_with_input
        self._log = workspace.folder / "stderr.log"
        with self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    command,
                    cwd=workspace.folder,
                    env=environment,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    process_group=workspace.group,
                )
            except OSError as error:
                raise ToolchainError(
                    f"Starting {name} failed: {error.strerror}.",
                    "Use a compiler for this computer, and a TMPDIR in which programs may run.",
                ) from error
        assert self._process.stdin
        self._stdin = self._process.stdin
        # Windows cannot wait on a pipe with a timeout, but any system can wait on a queue.
        self._arrivals: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._pump, args=[self._process.stdout], daemon=True)
        self._reader.start()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None or not self._ends_with_input:
            self._process.kill()
            self._finish()
        # A sanitizer may report a fault and carry on, so the exit status is not enough.
        elif self._finish() != 0 or self._log.stat().st_size > 0:
            raise self._failure()

    def send(self, data: bytes) -> None:
        try:
            rest = memoryview(data)
            while rest:  # A signal may cut a long write short.
                rest = rest[self._stdin.write(rest) :]
        except (OSError, ValueError) as error:  # The pipe broke, or an earlier failure closed it.
            raise self._failure() from error

    def receive(self) -> bytes:
        try:
            data = self._arrivals.get(timeout=self._timeouts.reply_seconds)
        except queue.Empty:
            return b""
        if data is None:
            raise self._failure()
        return data

    def _pump(self, stdout: IO[bytes]) -> None:
        with stdout:
            while data := stdout.read(4096):
                self._arrivals.put(data)
        self._arrivals.put(None)

    def _finish(self) -> int:
        """Ends the program's input, which ends the program, and returns its exit status."""
        self._stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(self._timeouts.inference_seconds)
        self._process.kill()
        self._reader.join()
        return self._process.wait()

    def _failure(self) -> BoardError:
        status = self._finish()
        log = self._log.read_text(encoding="utf-8", errors="replace")
        return BoardError(
            f"The process of {self.name} failed, with exit status {status}.\n{log}".rstrip(),
            "If the code is as mcutool generated it, please report this as a bug.",
        )


class SocketTransport:
    """An emulator's socket. If that breaks, it raises the error of the emulator's process."""

    def __init__(
        self, process: ProcessTransport, connection: socket.socket, timeouts: Timeouts
    ) -> None:
        self.name = process.name
        self._process = process
        self._connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(timeouts.reply_seconds)

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self._connection.sendall(data)

    def receive(self) -> bytes:
        try:
            if data := self._connection.recv(4096):
                return data
        except TimeoutError:
            return b""
        except ConnectionError:
            pass
        while self._process.receive():  # What it printed is no part of the stream.
            pass
        return b""


@contextlib.contextmanager
def open_program(program: HostProgram, timeouts: Timeouts) -> Iterator[ProcessTransport]:
    with open_workspace({PROGRAM: program.executable}) as workspace:
        executable = workspace.folder / PROGRAM
        executable.chmod(0o700)
        with ProcessTransport("the host program", [str(executable)], workspace, timeouts) as pipes:
            yield pipes
