"""An upper bound on the stack that a linked image can use, whatever its input."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mcutool.device.architectures.callgraph import CallGraph, UnboundedStackError

_ALIGNMENT = 16
"""That of the arena, so that the stack's size does not change the padding after it."""

_Tables = tuple[frozenset[int], ...]
"""Dispatch tables, outermost first. A function called through one can use only the later ones."""


class Depths(NamedTuple):
    """The most bytes of stack that are used from where each is entered."""

    inference: int
    reset: int
    handlers: tuple[int, ...]


def aligned_stack(size: int) -> int:
    return size + -size % _ALIGNMENT


def stack_depths(graph: CallGraph, name: str, reset: int, handlers: Sequence[int]) -> Depths:
    """`name` is the library's. Only the core calls what a table named `vectors` points to."""
    unclaimed = dict(sorted(graph.pointers.items()))

    def claim(table: str) -> list[int]:
        extent = graph.objects.get(table, range(0))
        return [unclaimed.pop(address) for address in list(unclaimed) if address in extent]

    claim("vectors")
    api, kernels = frozenset(claim("mcu_runner_model")), frozenset(claim("mcu_steps"))
    invoke = graph.by_name[f"{name}_invoke"]
    # A compiler may take the first step's kernel out of the table, for the interpreter to call.
    for address, function in list(unclaimed.items()):
        if function in kernels and graph.function_at(address) == invoke:
            del unclaimed[address]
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

    return Depths(
        inference=depth(invoke, (kernels,), library),
        reset=depth(reset, (api, kernels), callbacks),
        handlers=tuple(depth(handler, (), callbacks) for handler in handlers),
    )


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
