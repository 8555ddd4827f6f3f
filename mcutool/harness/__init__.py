"""Runs inferences on a board, an emulated board or a host program, over one protocol."""

from mcutool.harness.connect import find_ports, open_emulator, open_host, open_port
from mcutool.harness.device import Device, Inference, ModelStatusError
from mcutool.harness.link import Timeouts

__all__ = [
    "Device",
    "Inference",
    "ModelStatusError",
    "Timeouts",
    "find_ports",
    "open_emulator",
    "open_host",
    "open_port",
]
