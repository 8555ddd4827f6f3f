"""Puts a program, or an image in QEMU, behind a pyserial URL."""

import contextlib
import socket
import socketserver
import subprocess
import threading

from mcutool.targets.architecture import CORTEX_M
from tests.helpers.needs import need_program


def cortex_m4(image):
    """The command that runs `image` on mps2-an386, with its UART on standard input and output."""
    return [
        *(need_program(CORTEX_M.qemu), "-machine", "mps2-an386", "-kernel", image, "-semihosting"),
        *("-display", "none", "-monitor", "none"),
        *("-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"),
    ]


@contextlib.contextmanager
def bridge(*command):
    """Yields the URL of a loopback socket that starts `command` for each client."""

    class Client(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            processes.append(subprocess.Popen(command, stdin=self.request, stdout=self.request))

    class Server(socketserver.TCPServer):
        def shutdown_request(self, request):
            request.close()  # The process has the connection now.

    processes = []
    with Server(("127.0.0.1", 0), Client) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"socket://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()
            for process in processes:
                process.kill()
                process.wait()
