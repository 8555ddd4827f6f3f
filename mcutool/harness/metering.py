"""Runs one inference on the emulated board, under the emulator's meter."""

from collections.abc import Sequence

from mcutool.emulator import EmulatedSerial, Tally
from mcutool.harness.device import Device
from mcutool.harness.link import Link, Timeouts
from mcutool.harness.wire import SerialWire
from mcutool.toolchain import Firmware

# The meter slows the emulator many times over.
_TIMEOUTS = Timeouts(inference_seconds=1800)


def meter_inference(firmware: Firmware, inputs: Sequence[bytes]) -> Tally:
    board = firmware.board
    with EmulatedSerial(board, firmware.image, _TIMEOUTS.inference_seconds) as port:
        device = Device(Link(SerialWire(f"the emulated {board.name}", port), _TIMEOUTS), firmware)
        device.write_inputs(inputs)
        meter = port.machine.attach_meter(firmware)
        device.invoke()
    return meter.tally()
