"""The start-up code in QEMU, which enforces the FPU enable and takes faults as Unicorn does not.

QEMU has no nRF52. Its mps2-an386 has the same core and memory addresses, and another UART.
"""

import contextlib
import socket
import struct
import subprocess
from dataclasses import dataclass

import pytest

from mcutool.board import load_board
from mcutool.errors import BoardError
from mcutool.harness import Device, Timeouts
from mcutool.harness.link import Link
from mcutool.toolchain import build_firmware, sources
from tests.device.models import toy
from tests.support.needs import need_program

MPS2_DRIVER = b"""
#include "mcu_chip.h"
#define DATA MCU_REGISTER(0x40004000u)
#define STATE MCU_REGISTER(0x40004004u)
#define CONTROL MCU_REGISTER(0x40004008u)
#define DIVISOR MCU_REGISTER(0x40004010u)
void mcu_chip_init(void) { DIVISOR = 16; CONTROL = 3; (void)DATA; }
int mcu_chip_read(void) { while (!(STATE & 2)) {} return DATA & 0xFF; }
void mcu_chip_write(const uint8_t *data, size_t size)
{
    while (size--) { while (STATE & 1) {} DATA = *data++; }
}
"""
SQUARE_OR_FAULT = toy(
    """
    const float x = *IN(float, 0);
    if (x < 0) { __builtin_trap(); }
    *OUT(float, 0) = x * x;
    """,
    inputs=[4],
    outputs=[4],
)


@dataclass(frozen=True)
class SocketWire:
    connection: socket.socket
    name: str = "QEMU"

    def send(self, data):
        self.connection.sendall(data)

    def receive(self):
        with contextlib.suppress(TimeoutError):
            return self.connection.recv(4096)
        return b""


@pytest.fixture
def device(cross_cc, monkeypatch, tmp_path):
    need_program("qemu-system-arm")
    board = load_board("nrf52")
    runner = sources.board_runner(board) | {"runner/nrf52.c": MPS2_DRIVER}
    monkeypatch.setattr(sources, "board_runner", lambda board: runner)
    firmware = build_firmware(SQUARE_OR_FAULT, board, cross_cc)
    elf = tmp_path / "firmware.elf"
    elf.write_bytes(firmware.files["firmware.elf"])

    timeouts = Timeouts(reply_seconds=0.1, attempts=300)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        command = [
            *("qemu-system-arm", "-machine", "mps2-an386", "-nodefaults", "-display", "none"),
            *("-kernel", elf, "-serial", f"tcp:127.0.0.1:{listener.getsockname()[1]},nodelay=on"),
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
            try:
                with listener.accept()[0] as connection:
                    connection.settimeout(timeouts.reply_seconds)
                    yield Device(Link(SocketWire(connection), timeouts), firmware)
            finally:
                qemu.kill()


def test_floats_run_and_a_fault_restarts_the_board(device):
    inference = device.infer([struct.pack("<f", 1.5)])
    assert inference.outputs == (struct.pack("<f", 2.25),)
    assert inference.cycles is None
    with pytest.raises(BoardError, match="restarted"):
        device.infer([struct.pack("<f", -1)])
