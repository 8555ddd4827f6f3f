"""An upper bound on the stack that a linked image can use, whatever its input."""

import functools
from collections.abc import Mapping

from mcutool.device.architectures.cortex_m.callgraph import CallGraph, read_call_graph
from mcutool.device.architectures.cortex_m.thumb import UnboundedStackError
from mcutool.device.architectures.interface import StackBound
from mcutool.targets.board import Board

_ALIGNMENT = 16
"""That of the arena, so that the stack's size does not change the padding after it."""
# What the core pushes as it takes an exception, with a word to align it.
_EXCEPTION_BYTES = 36
_FPU_CONTEXT_BYTES = 72

_Tables = tuple[frozenset[int], ...]
"""Dispatch tables, outermost first. A function called through one can use only the later ones."""


def bound_stack(elf: bytes, board: Board, name: str) -> StackBound | None:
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
    invoke = graph.by_name[f"{name}_invoke"]
    library, callbacks = _divide_callbacks(graph, unclaimed, {invoke, *kernels})
    entered: set[tuple[int, _Tables, frozenset[int]]] = set()

    @functools.cache
    def depth(address: int, tables: _Tables, targets: frozenset[int]) -> int:
        if (address, tables, targets) in entered:
            raise UnboundedStackError("recursion")
        entered.add((address, tables, targets))
        targets = library if address == invoke else targets
        # The runner does not recurse, so none of its callbacks is entered from what that calls.
        targets -= {each for each in targets - library if address in reach(each)}
        function = graph.functions[address]
        below = [depth(callee, tables, targets) for callee in function.callees]
        if function.calls_through_pointer:
            below.append(chain(targets))
            for passed, table in enumerate(tables, start=1):
                inner = library if table is kernels else targets
                below += [depth(callee, tables[passed:], inner) for callee in table]
        return function.frame_bytes + max(below, default=0)

    @functools.cache
    def reach(address: int) -> frozenset[int]:
        """A function and all that it calls by name. `depth` has shown that none recurses."""
        depth(address, (), frozenset())
        return frozenset({address}).union(*map(reach, graph.functions[address].callees))

    def calls_back(address: int) -> bool:
        return any(graph.functions[each].calls_through_pointer for each in reach(address))

    def chain(functions: frozenset[int]) -> int:
        """The depth of an indirect call to any of them. Those that make one too may all nest."""
        own = {each: depth(each, (), frozenset()) for each in functions}
        calling = sum(own[each] for each in functions if calls_back(each))
        return calling + max((own[each] for each in functions if not calls_back(each)), default=0)

    # The handlers use no floating point, so only the first exception can save its registers.
    total = depth(reset, (api, kernels), callbacks) + (_FPU_CONTEXT_BYTES if board.fpu else 0)
    total += sum(_EXCEPTION_BYTES + depth(handler, (), callbacks) for handler in (nmi, *others))
    # The fault handler reads its exception's frame, and then starts the stack afresh.
    total = max(total, depth(hard_fault, (), callbacks)) + _EXCEPTION_BYTES
    inference = depth(invoke, (kernels,), library)
    return StackBound(inference, total + -total % _ALIGNMENT)


def _divide_callbacks(
    graph: CallGraph, pointers: Mapping[int, int], roots: set[int]
) -> tuple[frozenset[int], frozenset[int]]:
    """Divides address-taken functions into those of the code under `roots`, and the others.

    The library gives the runner no callback, and an ordinary inference gets none from it. An
    address in data counts for both.
    """
    holders = {address: graph.function_at(address) for address in pointers}
    reached: set[int] = set()
    inner: set[int] = set()
    while not roots <= reached:
        reached |= roots
        inner = {pointers[at] for at, by in holders.items() if by is None or by in reached}
        roots = inner.union(*(graph.functions[each].callees for each in reached))
    outer = (pointers[at] for at, by in holders.items() if by not in reached)
    return frozenset(inner), frozenset(outer)
