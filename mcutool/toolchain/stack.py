"""An upper bound on the stack that a linked image can use, whatever its input."""

import functools
from dataclasses import dataclass

from mcutool.board import Board
from mcutool.toolchain.callgraph import CallGraph, read_call_graph
from mcutool.toolchain.thumb import UnboundedStackError

_ALIGNMENT = 16
"""That of the arena, so that the stack's size does not change the padding after it."""
# What the core pushes as it takes an exception, with a word to align it.
_EXCEPTION_BYTES = 36
_FPU_CONTEXT_BYTES = 72

_Pointers = tuple[frozenset[int], ...]
"""Tables of functions, outermost first. One that a table led to calls only through later tables."""


@dataclass(frozen=True)
class StackBound:
    inference_bytes: int
    """From the call of NAME_invoke, with no interrupt."""
    firmware_bytes: int
    """From reset, with every exception handler entered at the deepest point."""


def bound_stack(elf: bytes, board: Board, name: str) -> StackBound | None:
    """None if the code has no bound that can be read from it. Generated code has one."""
    try:
        return _bound(read_call_graph(elf, board), board, name)
    except UnboundedStackError:
        return None


def _bound(graph: CallGraph, board: Board, name: str) -> StackBound:
    unclaimed = dict(sorted(graph.pointers.items()))

    def claim(table: str) -> list[int]:
        extent = graph.objects.get(table, range(0))
        return [unclaimed.pop(address) for address in list(unclaimed) if address in extent]

    reset, *handlers = claim("vectors")
    api, kernels = frozenset(claim("mcu_runner_model")), frozenset(claim("mcu_steps"))
    callbacks = frozenset(unclaimed.values())
    entered: set[tuple[int, _Pointers]] = set()

    @functools.cache
    def depth(address: int, pointers: _Pointers) -> int:
        if (address, pointers) in entered:
            raise UnboundedStackError("recursion")
        entered.add((address, pointers))
        function = graph.functions[address]
        below = [depth(callee, pointers) for callee in function.callees]
        if function.calls_through_pointer:
            *tables, others = pointers
            for index, table in enumerate(tables):
                below += [depth(callee, pointers[index + 1 :]) for callee in table]
            # A callback may call any other, but never itself.
            below += [depth(callee, (others - {callee},)) for callee in others]
        return function.frame_bytes + max(below, default=0)

    # The handlers use no floating point, so only the first exception can save its registers.
    total = depth(reset, (api, kernels, callbacks)) + (_FPU_CONTEXT_BYTES if board.fpu else 0)
    total += sum(_EXCEPTION_BYTES + depth(handler, (callbacks,)) for handler in handlers)
    inference = depth(graph.by_name[f"{name}_invoke"], (kernels, callbacks))
    return StackBound(inference, total + -total % _ALIGNMENT)
