"""Runs one inference on the emulated board, under the emulator's meter."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from mcutool.device.harness.device import Device
from mcutool.device.harness.emulated import EmulatorWire
from mcutool.device.harness.link import Link, Timeouts
from mcutool.device.toolchain import Firmware

if TYPE_CHECKING:
    from mcutool.device.emulator import Tally

# The meter slows the emulator many times over.
_TIMEOUTS = Timeouts(inference_seconds=1800)


def meter_inference(firmware: Firmware, inputs: Sequence[bytes]) -> "Tally":
    with closing(EmulatorWire(firmware, _TIMEOUTS)) as wire:
        device = Device(Link(wire, _TIMEOUTS), firmware)
        device.write_inputs(inputs)
        meter = wire.port.machine.attach_meter(firmware)
        device.invoke()
    return meter.tally()
