"""The stack of a Cortex-M's image: what its code uses, and what exceptions add."""

from elftools.elf.enums import ENUM_RELOC_TYPE_ARM

from mcutool.device.architectures.callgraph import (
    InstructionSet,
    UnboundedStackError,
    read_call_graph,
)
from mcutool.device.architectures.cortex_m.thumb import read_routine
from mcutool.device.architectures.interface import StackBound
from mcutool.device.architectures.stack import aligned_stack, stack_depths
from mcutool.targets.board import Board

_BRANCHES = {
    ENUM_RELOC_TYPE_ARM[f"R_ARM_THM_{kind}"] for kind in ("CALL", "JUMP24", "JUMP19", "JUMP11")
}
THUMB = InstructionSet("$t", _BRANCHES, read_routine)

# What the core pushes as it takes an exception, with a word to align it.
_EXCEPTION_BYTES = 36
_FPU_CONTEXT_BYTES = 72


def bound_stack(elf: bytes, board: Board, name: str) -> StackBound | None:
    try:
        graph = read_call_graph(elf, board, THUMB)
        vectors = graph.objects["vectors"]
        reset, *handlers = (to for at, to in sorted(graph.pointers.items()) if at in vectors)
        depths = stack_depths(graph, name, reset, handlers)
    except UnboundedStackError:
        return None
    nmi, hard_fault, *others = depths.handlers
    # The handlers use no floating point, so only the first exception can save its registers.
    total = depths.reset + (_FPU_CONTEXT_BYTES if board.fpu else 0)
    total += sum(_EXCEPTION_BYTES + handler for handler in (nmi, *others))
    # The fault handler reads its exception's frame, and then starts the stack afresh.
    total = max(total, hard_fault) + _EXCEPTION_BYTES
    return StackBound(depths.inference, aligned_stack(total))
