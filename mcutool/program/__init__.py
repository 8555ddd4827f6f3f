"""Ordered kernel calls with final parameters, over views of buffers. It knows no file formats."""

from mcutool.program.buffers import Buffer, Storage, View
from mcutool.program.kernel import Kernel, Routine, RowForm, Variant
from mcutool.program.machine import Machine
from mcutool.program.program import Boundary, Item, Port, Program, Task
from mcutool.program.step import Overlap, Step
from mcutool.program.stream import Pace, Stream
from mcutool.program.struct import Label, Struct
from mcutool.program.sweep import Sweep

__all__ = [
    "Boundary",
    "Buffer",
    "Item",
    "Kernel",
    "Label",
    "Machine",
    "Overlap",
    "Pace",
    "Port",
    "Program",
    "Routine",
    "RowForm",
    "Step",
    "Storage",
    "Stream",
    "Struct",
    "Sweep",
    "Task",
    "Variant",
    "View",
]
