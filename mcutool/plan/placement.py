"""Packs blocks with known lifetimes into as few bytes as it can. It knows no neural networks.

The problem is NP-hard, so this is a heuristic: chains are taken in some order, each goes to the
lowest offset that is free throughout its life, and the best of a few orders wins.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Block:
    """Occupies `size` bytes from time `start` until just before `end`."""

    size: int
    alignment: int
    start: int
    end: int
    margin: int = 0
    """Bytes after the block that must exist, though other blocks may use them."""
    offset: int = 0
    """From the start of its chain."""


Chain = Sequence[Block]
"""Blocks of one alignment that are placed as one, in order of time. Neighbours may share bytes."""

_ORDERS: tuple[Callable[[int, int, int], tuple[int, ...]], ...] = (
    lambda size, start, end: (-size, start),
    lambda size, start, end: (-size, -start),
    lambda size, start, end: (-size * (end - start), start),
    lambda size, start, end: (start - end, -size),
    lambda size, start, end: (start, -size),
)


def place(chains: Sequence[Chain]) -> list[int]:
    """An offset for each chain, such that no blocks of two are alive together and share a byte."""
    barred = _barred(chains)
    outlines = [(max(b.offset + b.size for b in c), c[0].start, c[-1].end) for c in chains]
    orders = (sorted(range(len(chains)), key=lambda at: key(*outlines[at])) for key in _ORDERS)
    attempts = (_first_fit(chains, barred, order) for order in orders)
    return min(attempts, key=lambda offsets: extent(chains, offsets))


def extent(chains: Sequence[Chain], offsets: Sequence[int]) -> int:
    placed = zip(chains, offsets, strict=True)
    return max((at + b.offset + b.size + b.margin for c, at in placed for b in c), default=0)


def peak_of(chains: Sequence[Chain]) -> tuple[int, int]:
    """The first time at which the most bytes are in use, and how many. No placement takes fewer."""
    changes: Counter[int] = Counter()
    for chain in chains:
        for block in chain:
            changes.update({block.start: block.size, block.end: -block.size})
        for old, new in itertools.pairwise(chain):
            top = min(old.offset + old.size, new.offset + new.size)
            shared = max(top - max(old.offset, new.offset), 0)
            changes.update({new.start: -shared})
            changes.update({old.end: shared})
    times = sorted(changes)
    loads = zip(times, itertools.accumulate(changes[time] for time in times), strict=True)
    return max(loads, key=lambda load: load[1], default=(0, 0))


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _barred(chains: Sequence[Chain]) -> list[list[tuple[int, int, int]]]:
    """For each chain: another, and two offsets from it between which this one may not start."""
    barred: list[list[tuple[int, int, int]]] = [[] for _ in chains]
    alive: list[tuple[int, Block]] = []
    blocks = ((index, block) for index, chain in enumerate(chains) for block in chain if block.size)
    for index, block in sorted(blocks, key=lambda pair: pair[1].start):
        alive = [pair for pair in alive if pair[1].end > block.start]
        for other, its in alive:
            if other != index:
                apart = its.offset - block.offset
                barred[index].append((other, apart - block.size, apart + its.size))
                barred[other].append((index, -apart - its.size, block.size - apart))
        alive.append((index, block))
    return barred


def _first_fit(
    chains: Sequence[Chain], barred: Sequence[Sequence[tuple[int, int, int]]], order: Sequence[int]
) -> list[int]:
    offsets: dict[int, int] = {}
    for index in order:
        offset = 0
        taken = ((offsets[n] + lo, offsets[n] + hi) for n, lo, hi in barred[index] if n in offsets)
        for low, high in sorted(taken):
            if offset <= low:
                break
            offset = max(offset, round_up(high, chains[index][0].alignment))
        offsets[index] = offset
    return [offsets[index] for index in range(len(chains))]
