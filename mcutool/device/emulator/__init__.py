"""An emulated board, inside this process, that runs a firmware image unchanged."""

from mcutool.device.emulator.machine import Machine
from mcutool.device.emulator.meter import Tally

__all__ = ["Machine", "Tally"]
