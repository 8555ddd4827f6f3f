"""A USB serial port that sends no empty packet after a full one, as in Arduino's Mbed core."""

import random

from mcutool.device.harness import Device, Timeouts
from mcutool.device.harness.emulated import UnicornTransport
from mcutool.device.harness.link import Link
from mcutool.device.toolchain import build_firmware
from mcutool.targets.board import load_board
from tests.device.models import toy

PACKET_BYTES = 64


class UsbTransport(UnicornTransport):
    """The host's read ends only at a short packet."""

    held = b""
    longest = 0

    def receive(self):
        self.held += super().receive()
        self.longest = max(self.longest, len(self.held))
        if len(self.held) % PACKET_BYTES == 0:
            return b""
        data, self.held = self.held, b""
        return data


def test_a_reply_that_fills_a_packet_arrives_at_the_first_attempt():
    body = "for (int i = 0; i < 200; i++) { OUT(uint8_t, 0)[i] = IN(uint8_t, 0)[i]; }"
    firmware = build_firmware(toy(body, inputs=[200], outputs=[200]), load_board("nrf52"))
    timeouts, data = Timeouts(attempts=1), random.Random(0).randbytes(200)
    with UsbTransport(firmware, timeouts) as transport:
        assert Device(Link(transport, timeouts), firmware).infer([data]).outputs == (data,)
    assert transport.longest >= PACKET_BYTES
