"""Compiles a generated library with the runner, for a board or for this computer."""

from mcutool.device.toolchain.firmware import Firmware, OwnFirmware, build_firmware
from mcutool.device.toolchain.host import HostProgram, build_host

__all__ = ["Firmware", "HostProgram", "OwnFirmware", "build_firmware", "build_host"]
