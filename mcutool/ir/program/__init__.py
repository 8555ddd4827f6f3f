"""Ordered kernel calls with final parameters, over views of buffers. It knows no file formats."""

from mcutool.ir.program.access import AccessPattern
from mcutool.ir.program.buffers import Buffer, Storage, View
from mcutool.ir.program.context import Context
from mcutool.ir.program.kernel import Kernel, Routine, RowForm, Variant
from mcutool.ir.program.program import Boundary, Item, Port, Program, Task
from mcutool.ir.program.step import Overlap, Step
from mcutool.ir.program.stream import StageTiming, Stream
from mcutool.ir.program.struct import Label, Struct

__all__ = [
    "AccessPattern",
    "Boundary",
    "Buffer",
    "Context",
    "Item",
    "Kernel",
    "Label",
    "Overlap",
    "Port",
    "Program",
    "Routine",
    "RowForm",
    "StageTiming",
    "Step",
    "Storage",
    "Stream",
    "Struct",
    "Task",
    "Variant",
    "View",
]
