"""Runs an image in rp2040py: from the chip's boot ROM, with a USB host on its socket."""

import random
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import islice, repeat
from typing import NoReturn

from rp2040py import RP2040, USBCDC
from rp2040py.clock.simulation_clock import SimulationClock
from rp2040py.device.bootrom import BOOTROM_B1

from mcutool.device.harness.faults import FaultError
from mcutool.device.harness.link import Timeouts
from mcutool.device.image import symbol_extent
from mcutool.device.toolchain import Firmware

_BATCH_INSTRUCTIONS = 500
_PACKET_NANOSECONDS = 20_000
"""Enough for the last packet that the chip sent to reach the host."""
_BOOT_NANOSECONDS = 20_000_000
_USB_RESET_NANOSECONDS = 9_500_000
"""Most of the time for which the host resets the bus. Skipping it saves a million instructions."""
_CORE_AND_BUS = ("CortexM0Core", "RP2040")


class _StoppedError(Exception):
    """The chip cannot go on."""


class _Log:
    """rp2040py only warns of what would be a hard fault. Its peripherals warn of much else."""

    def debug(self, component_name: str, message: str) -> None:
        pass

    info = debug

    def warning(self, component_name: str, message: str) -> None:
        if component_name in _CORE_AND_BUS:
            self.error(component_name, message)

    def error(self, component_name: str, message: str) -> NoReturn:
        raise _StoppedError(f"rp2040py says {message!r}")


class Chip:
    """Each instruction takes one tick of the core's clock, so SysTick counts them."""

    def __init__(self, flash: bytes, clock_hz: int) -> None:
        self.sent = bytearray()
        self._unread = bytearray()
        self._wanted: tuple[int, int] | None = None
        """The endpoint that waits for a packet, and its size."""
        self._tick_nanoseconds = 1e9 / clock_hz
        self._clock = SimulationClock()
        self.mcu = mcu = RP2040(self._clock)
        mcu.logger = _Log()
        mcu.on_break = self._on_break
        mcu.load_bootrom(BOOTROM_B1)
        mcu.flash[: len(flash)] = flash
        mcu.sram[:] = random.Random(0).randbytes(len(mcu.sram))  # As at power-on.
        self.host = USBCDC(mcu.usb_ctrl)
        self.host.on_serial_data = self.sent.extend
        self._on_control_read = mcu.usb_ctrl.on_endpoint_read
        mcu.usb_ctrl.on_endpoint_read = self._on_read
        self._is_bus_in_reset = False
        mcu.usb_ctrl.on_usb_enabled = self._on_usb_enabled

    def boot(self) -> None:
        self.run_until(self._has_booted)
        if not self.host.dtr:
            raise _StoppedError("its USB serial port did not appear")

    def receive(self, data: bytes, hang_seconds: float) -> None:
        """Returns when the firmware has dealt with all the bytes, and waits for more."""
        self._unread += data
        self._offer_packet()
        deadline = time.monotonic() + hang_seconds
        self.run_until(lambda: self._wanted is not None or time.monotonic() > deadline)
        if self._wanted is None:
            raise _StoppedError(f"it was still busy after {hang_seconds:g} s")
        self._clock.tick(_PACKET_NANOSECONDS)

    def run_until(self, is_done: Callable[[], bool]) -> None:
        # These iterators keep the loop in C, which is several times as fast.
        instructions = iter(self.mcu.core.execute_instruction, None)
        ticks = map(self._clock.tick, repeat(self._tick_nanoseconds))
        steps = zip(instructions, ticks, strict=False)
        while not is_done():
            deque(islice(steps, _BATCH_INSTRUCTIONS), maxlen=0)

    def _has_booted(self) -> bool:
        if self._is_bus_in_reset:
            self._is_bus_in_reset = False
            self._clock.tick(_USB_RESET_NANOSECONDS)
        return self.host.dtr or self._clock.nanos > _BOOT_NANOSECONDS

    def _on_usb_enabled(self) -> None:
        self.mcu.usb_ctrl.reset_device()
        self._is_bus_in_reset = True

    def _on_read(self, endpoint: int, size: int) -> None:
        """rp2040py's own host sends empty packets while it has nothing to say."""
        if endpoint != 0:
            self._wanted = endpoint, size
            self._offer_packet()
        elif self._on_control_read:
            self._on_control_read(endpoint, size)

    def _offer_packet(self) -> None:
        if self._wanted and self._unread:
            (endpoint, size), self._wanted = self._wanted, None
            self.mcu.usb_ctrl.endpoint_read_done(endpoint, self._unread[:size])
            del self._unread[:size]

    def _on_break(self, code: int) -> None:
        raise _StoppedError("an undefined instruction or a breakpoint")


class Rp2040Transport(AbstractContextManager["Rp2040Transport"]):
    """Sending runs the chip until it wants more input, so receiving never has to wait."""

    def __init__(self, firmware: Firmware, timeouts: Timeouts) -> None:
        self.name = f"the emulated {firmware.board.name}"
        self._firmware, self._timeouts = firmware, timeouts
        self.chip = Chip(firmware.image, firmware.board.clock_hz)

    def __exit__(self, *_: object) -> None:
        pass

    def send(self, data: bytes) -> None:
        try:
            self.chip.boot()
            self.chip.receive(data, self._timeouts.inference_seconds)
        except _StoppedError as error:
            firmware, mcu = self._firmware, self.chip.mcu
            self.chip = Chip(firmware.image, firmware.board.clock_hz)
            raise FaultError(
                f"The emulated {firmware.board.name} stopped near {mcu.core.pc:#010x}: {error}.",
                "firmware.map, from `mcutool build`, shows the function at that address. "
                "If the code is as mcutool generated it, please report this as a bug.",
                mcu.read_uint32(symbol_extent(firmware.elf, "mcu_traced_step").start),
            ) from error

    def receive(self) -> bytes:
        data = bytes(self.chip.sent)
        self.chip.sent.clear()
        return data
