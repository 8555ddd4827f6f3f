"""The transport to the built-in emulator, and an inference under that emulator's meter."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from mcutool.device.harness.device import Device
from mcutool.device.harness.faults import FaultError
from mcutool.device.harness.link import Link, Timeouts
from mcutool.device.image import symbol_extent
from mcutool.device.toolchain import Firmware
from mcutool.optional import UNICORN
from mcutool.support.errors import BoardError

if TYPE_CHECKING:
    from mcutool.device.emulator import Machine, Tally


class UnicornTransport(AbstractContextManager["UnicornTransport"]):
    """Sending runs the board until it wants more input, so receiving never has to wait.

    The emulator knows more of a fault than the firmware could, so this is also the fault handler.
    """

    def __init__(self, firmware: Firmware, timeouts: Timeouts) -> None:
        self.name = f"the emulated {firmware.board.name}"
        self._firmware, self._timeouts = firmware, timeouts
        self.machine = self._power_on()

    def __exit__(self, *_: object) -> None:
        self.machine.close()

    def send(self, data: bytes) -> None:
        try:
            self.machine.receive(data)
        except BoardError as error:
            traced_step = self.machine.peek(symbol_extent(self._firmware.elf, "mcu_traced_step"))
            self.power_cycle()
            step = int.from_bytes(traced_step, "little")
            raise FaultError(error.cause, error.remedy, step) from error

    def receive(self) -> bytes:
        data = bytes(self._unread)
        self._unread.clear()
        return data

    def power_cycle(self) -> None:
        self.machine.close()
        self.machine = self._power_on()

    def _power_on(self) -> "Machine":
        UNICORN.require()
        from mcutool.device.emulator import Machine

        self._unread = bytearray()
        board, image = self._firmware.board, self._firmware.image
        return Machine(board, image, self._unread.extend, self._timeouts.inference_seconds)


def meter_inference(firmware: Firmware, inputs: Sequence[bytes]) -> "Tally":
    timeouts = Timeouts(inference_seconds=1800)  # The meter slows the emulator many times over.
    with UnicornTransport(firmware, timeouts) as transport:
        device = Device(Link(transport, timeouts), firmware)
        device.write_inputs(inputs)
        meter = transport.machine.attach_meter(firmware)
        device.invoke()
    return meter.tally()
