"""Ordered kernel calls with final parameters, over views of buffers. It knows no file formats."""

from mcutool.ir.program.buffers import Buffer, Storage, View
from mcutool.ir.program.kernel import Kernel, Routine, RowForm, Variant
from mcutool.ir.program.machine import Machine
from mcutool.ir.program.program import Boundary, Item, Port, Program, Task
from mcutool.ir.program.step import Overlap, Step
from mcutool.ir.program.stream import Pace, Stream
from mcutool.ir.program.struct import Label, Struct
from mcutool.ir.program.sweep import Sweep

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
