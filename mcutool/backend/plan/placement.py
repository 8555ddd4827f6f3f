"""Packs blocks with known lifetimes into as few bytes as it can. It knows no neural networks.

First fit often reaches the lower bound. Where it does not, a search closes the gap: exactly on
small problems, and with an effort in proportion to their size on large ones, as this is NP-hard.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mcutool.backend.plan.intervals import IntervalMap
from mcutool.backend.plan.search import Rule, Way, round_up, search

__all__ = ["Allocation", "Chain", "extent", "loads_of", "peak_of", "place", "round_up"]


class Allocation(NamedTuple):
    """Occupies `size` bytes from time `start` until just before `end`."""

    size: int
    alignment: int
    start: int
    end: int
    margin: int = 0
    """Bytes after the block that must exist, though other blocks may use them."""
    lead: int | None = None
    """The next of its chain may share bytes with it by starting this far below it, or further.

    With None, it may do so only by starting at the same offset.
    """


Chain = Sequence[Allocation]
"""Blocks of one alignment in order of time, of which only neighbours are alive together."""
Offsets = list[list[int]]
"""The offset of each block, chain by chain."""

_FIT_ORDERS: tuple[Callable[[int, int, int], tuple[int, ...]], ...] = (
    lambda size, start, end: (-size, start),
    lambda size, start, end: (start - end, -size),
    lambda size, start, end: (start, -size),
)
_SEARCH_ORDERS: tuple[Callable[[Allocation], tuple[int, ...]], ...] = (
    lambda block: (-block.size, block.start),
    lambda block: (block.end, -block.size),
)
_LEAST_EFFORT = 5000
_EFFORT_PER_BLOCK = 40


def place(chains: Sequence[Chain]) -> Offsets:
    """Blocks that are alive together share no byte, except as their chain allows."""
    # No block can start within the unit in which another ends, so sizes may as well be whole units.
    unit = math.gcd(*(chain[0].alignment for chain in chains)) or 1
    chains = [[_in_units(block, unit) for block in chain] for chain in chains]
    least = max([peak_of(chains)[1], *(b.size + b.margin for chain in chains for b in chain)])
    fits = []
    for offsets in _first_fits(chains):
        if extent(chains, offsets) <= least:
            return offsets
        fits.append(offsets)
    best, limit = min(fits, key=lambda offsets: extent(chains, offsets)), least
    searcher = _Searcher(chains)
    while least < extent(chains, best):
        if found := searcher.within(limit):
            best = found
        else:
            least = limit + unit
        limit = (least + extent(chains, best) - unit) // (2 * unit) * unit
    return best


def extent(chains: Sequence[Chain], offsets: Offsets) -> int:
    placed = zip(itertools.chain(*chains), itertools.chain(*offsets), strict=True)
    return max((offset + block.size + block.margin for block, offset in placed), default=0)


def peak_of(chains: Sequence[Chain]) -> tuple[int, int]:
    """The first time at which the most bytes are in use, and how many. No placement takes fewer."""
    return max(loads_of(chains), key=lambda load: load[1], default=(0, 0))


def loads_of(chains: Sequence[Chain]) -> Iterator[tuple[int, int]]:
    """Each time at which the bytes in use may change, and how many they are from then on."""
    changes: Counter[int] = Counter()
    for chain in chains:
        for block in chain:
            changes[block.start] += block.size
            changes[block.end] -= block.size
        for old, new in itertools.pairwise(chain):
            shared = max(min(old.size, new.size - _least_lead(old)), 0)
            changes[new.start] -= shared
            changes[old.end] += shared
    times = sorted(changes)
    return zip(times, itertools.accumulate(changes[time] for time in times), strict=True)


def _in_units(block: Allocation, unit: int) -> Allocation:
    size, reach = round_up(block.size, unit), round_up(block.size + block.margin, unit)
    is_whole = (size, reach - size) == (block.size, block.margin)
    return block if is_whole else block._replace(size=size, margin=reach - size)


def _least_lead(block: Allocation) -> int:
    return round_up(block.lead or 0, block.alignment)


def _together(blocks: Sequence[Allocation]) -> Iterator[tuple[int, list[int]]]:
    """Each block that has any bytes, with the earlier ones that are alive when it starts."""
    alive: list[int] = []
    for index in sorted(range(len(blocks)), key=lambda at: blocks[at].start):
        if blocks[index].size:
            alive = [other for other in alive if blocks[other].end > blocks[index].start]
            yield index, alive
            alive = [*alive, index]


def _first_fits(chains: Sequence[Chain]) -> Iterator[Offsets]:
    """Each chain is drawn tight and goes as low as it can, in one order after another."""
    shapes = [
        list(itertools.accumulate(map(_least_lead, chain[-2::-1]), initial=0))[::-1]
        for chain in chains
    ]
    outlines = [
        (extent([c], [s]), c[0].start, c[-1].end) for c, s in zip(chains, shapes, strict=True)
    ]
    for key in _FIT_ORDERS:
        taken = IntervalMap()
        offsets = list(shapes)
        for index in sorted(range(len(chains)), key=lambda at: key(*outlines[at])):
            parts = list(zip(chains[index], shapes[index], strict=True))
            barred = (
                (low - within - block.size, high - within)
                for block, within in parts
                if block.size
                for low, high in taken.during(block.start, block.end)
            )
            base = 0
            for low, high in sorted(barred):
                if base <= low:
                    break
                base = max(base, round_up(high, chains[index][0].alignment))
            offsets[index] = [base + within for within in shapes[index]]
            for block, within in parts:
                taken.add(block.start, block.end, (base + within, base + within + block.size))
        yield offsets


class _Searcher:
    def __init__(self, chains: Sequence[Chain]) -> None:
        self._chains = chains
        self._blocks = blocks = list(itertools.chain(*chains))
        self._lasts = {end - 1 for end in itertools.accumulate(map(len, chains))}
        self._effort = _LEAST_EFFORT + _EFFORT_PER_BLOCK * len(blocks)
        pairs = ((old, new) for new, alive in _together(blocks) for old in alive)
        some = list(itertools.islice(pairs, self._effort))
        is_too_wide = len(some) == self._effort
        ways = {} if is_too_wide else {pair: self._ways(*sorted(pair)) for pair in some}
        self._orders = []
        for key in () if is_too_wide else _SEARCH_ORDERS:
            ranks = list(map(key, blocks))
            order = sorted(
                ways, key=lambda pair: sorted(((ranks[at], at) for at in pair), reverse=True)
            )
            self._orders.append([ways[pair] for pair in order])

    def within(self, limit: int) -> Offsets | None:
        alignments = [block.alignment for block in self._blocks]
        highest = [limit - block.size - block.margin for block in self._blocks]
        for pairs in self._orders:
            if found := search(pairs, alignments, highest, self._effort):
                offsets = iter(found)
                return [[next(offsets) for _ in chain] for chain in self._chains]
        return None

    def _ways(self, first: int, second: int) -> list[Way]:
        old, new = self._blocks[first], self._blocks[second]
        above, below = Rule(first, second, old.size), Rule(second, first, new.size)
        if second != first + 1 or first in self._lasts:
            return [(above,), (below,)]
        if old.lead is None:
            return [(Rule(first, second, 0), Rule(second, first, 0)), (above,), (below,)]
        return [(Rule(second, first, min(old.lead, new.size)),), (above,)]
