"""An emulated board, inside this process, that runs a firmware image unchanged."""

from mcutool.emulator.machine import Machine
from mcutool.emulator.meter import Tally
from mcutool.emulator.port import EmulatedSerial

__all__ = ["EmulatedSerial", "Machine", "Tally"]
