"""The stack of a RISC-V image. A trap pushes nothing, and its handler starts the stack afresh."""

from mcutool.device.architectures.callgraph import (
    InstructionSet,
    UnboundedStackError,
    read_call_graph,
)
from mcutool.device.architectures.interface import StackBound
from mcutool.device.architectures.riscv.instructions import read_routine
from mcutool.device.architectures.stack import aligned_stack, stack_depths
from mcutool.targets.board import Board

_BRANCHES = {16, 17, 18, 19, 44, 45}
"""R_RISCV_BRANCH, JAL, CALL, CALL_PLT, RVC_BRANCH and RVC_JUMP."""
RV32 = InstructionSet("$x", _BRANCHES, read_routine)


def bound_stack(elf: bytes, board: Board, name: str) -> StackBound | None:
    try:
        graph = read_call_graph(elf, board, RV32)
        serve, report = graph.by_name["mcu_serve"], graph.by_name["mcu_report_trap"]
        depths = stack_depths(graph, name, serve, [report])
    except UnboundedStackError:
        return None
    return StackBound(depths.inference, aligned_stack(max(depths.reset, *depths.handlers)))
