"""The emulated board behind a loopback socket, for tests of what opens a port by name."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator

from mcutool.board import Board
from mcutool.emulator import Machine


@contextlib.contextmanager
def serve_board(board: Board, image: bytes) -> Iterator[str]:
    """Yields the pyserial URL of a board that holds `image`. It stays powered between clients."""

    class Client(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            nonlocal connection
            connection = self.request
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with contextlib.suppress(ConnectionError):
                while data := connection.recv(4096):
                    machine.receive(data)

    def transmit(data: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            connection.sendall(data)

    connection: socket.socket
    machine = Machine(board, image, transmit, hang_seconds=120)
    with contextlib.closing(machine), socketserver.TCPServer(("127.0.0.1", 0), Client) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"socket://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()
