"""Runs inferences on a board, an emulated board or a host program, over one protocol."""

from mcutool.device.harness.batch import infer_in_batch
from mcutool.device.harness.connect import find_ports, open_emulator, open_host, open_port
from mcutool.device.harness.device import Device, Inference, ModelStatusError
from mcutool.device.harness.emulated import meter_inference
from mcutool.device.harness.link import Timeouts

__all__ = [
    "Device",
    "Inference",
    "ModelStatusError",
    "Timeouts",
    "find_ports",
    "infer_in_batch",
    "meter_inference",
    "open_emulator",
    "open_host",
    "open_port",
]
