"""The emulated board behind a loopback socket, for tests of what opens a port by name."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator
from types import SimpleNamespace

import serial
from serial.rfc2217 import PortManager

from mcutool.device.emulator import Machine
from mcutool.targets.board import Board


@contextlib.contextmanager
def serve_board(board: Board, image: bytes, line: serial.SerialBase | None = None) -> Iterator[str]:
    """Yields the pyserial URL of a board that holds `image`. It stays powered between clients.

    With a `line`, the server speaks RFC 2217, and gives it the settings that clients ask for.
    """

    class Client(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            nonlocal connection, telnet
            connection = self.request
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if line is not None:
                telnet = PortManager(line, SimpleNamespace(write=connection.sendall))
            with contextlib.suppress(ConnectionError):
                while data := connection.recv(4096):
                    machine.receive(b"".join(telnet.filter(data)) if telnet else data)

    def transmit(data: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"".join(telnet.escape(data)) if telnet else data)

    connection: socket.socket
    telnet: PortManager | None = None
    machine = Machine(board, image, transmit, hang_seconds=120)
    with contextlib.closing(machine), socketserver.TCPServer(("127.0.0.1", 0), Client) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"{'rfc2217' if line is not None else 'socket'}://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()
