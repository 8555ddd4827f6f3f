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

_Tables = tuple[frozenset[int], ...]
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

    reset, nmi, hard_fault, *others = claim("vectors")
    api, kernels = frozenset(claim("mcu_runner_model")), frozenset(claim("mcu_steps"))
    callbacks = frozenset(unclaimed.values())
    entered: set[tuple[int, _Tables, int]] = set()

    @functools.cache
    def depth(address: int, tables: _Tables, callback_bytes: int) -> int:
        if (address, tables, callback_bytes) in entered:
            raise UnboundedStackError("recursion")
        entered.add((address, tables, callback_bytes))
        function = graph.functions[address]
        below = [depth(callee, tables, callback_bytes) for callee in function.callees]
        if function.calls_through_pointer:
            below.append(callback_bytes)
            for passed, table in enumerate(tables, start=1):
                below += [depth(callee, tables[passed:], callback_bytes) for callee in table]
        return function.frame_bytes + max(below, default=0)

    @functools.cache
    def calls_back(address: int) -> bool:
        function = graph.functions[address]
        return function.calls_through_pointer or any(map(calls_back, function.callees))

    # Any pointer may hold any callback. Those that call on may all be active, but each only once.
    own = {callback: depth(callback, (), 0) for callback in callbacks}
    chain = sum(own[each] for each in callbacks if calls_back(each))
    chain += max((own[each] for each in callbacks if not calls_back(each)), default=0)

    # The handlers use no floating point, so only the first exception can save its registers.
    total = depth(reset, (api, kernels), chain) + (_FPU_CONTEXT_BYTES if board.fpu else 0)
    total += sum(_EXCEPTION_BYTES + depth(handler, (), chain) for handler in (nmi, *others))
    # The fault handler reads its exception's frame, and then starts the stack afresh.
    total = max(total, depth(hard_fault, (), chain)) + _EXCEPTION_BYTES
    inference = depth(graph.by_name[f"{name}_invoke"], (kernels,), chain)
    return StackBound(inference, total + -total % _ALIGNMENT)
