"""Ordered kernel calls with final parameters, over views of buffers. It knows no file formats."""

from mcutool.program.buffers import Buffer, Storage, View
from mcutool.program.kernel import Kernel, Routine, Variant
from mcutool.program.machine import Machine
from mcutool.program.program import Boundary, Item, Port, Program, Step
from mcutool.program.struct import Label, Struct

__all__ = [
    "Boundary",
    "Buffer",
    "Item",
    "Kernel",
    "Label",
    "Machine",
    "Port",
    "Program",
    "Routine",
    "Step",
    "Storage",
    "Struct",
    "Variant",
    "View",
]
