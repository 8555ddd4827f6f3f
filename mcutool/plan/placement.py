"""Packs blocks with known lifetimes into as few bytes as it can. It knows no neural networks.

The problem is NP-hard, so this is a heuristic: blocks are taken in some order, each goes to the
lowest offset that is free throughout its life, and the best of a few orders wins.
"""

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


_ORDERS: tuple[Callable[[Block], tuple[int, ...]], ...] = (
    lambda block: (-block.size, block.start),
    lambda block: (-block.size, -block.start),
    lambda block: (-block.size * (block.end - block.start), block.start),
    lambda block: (block.start - block.end, -block.size),
    lambda block: (block.start, -block.size),
)


def place(blocks: Sequence[Block]) -> list[int]:
    """An offset for each block, such that no two that are alive together share a byte."""
    neighbours = _neighbours(blocks)
    attempts = (_first_fit(blocks, neighbours, order) for order in _ORDERS)
    return min(attempts, key=lambda offsets: extent(blocks, offsets))


def extent(blocks: Sequence[Block], offsets: Sequence[int]) -> int:
    ends = (at + block.size + block.margin for block, at in zip(blocks, offsets, strict=True))
    return max(ends, default=0)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _neighbours(blocks: Sequence[Block]) -> list[list[int]]:
    """For each block, those that are alive at the same time."""
    neighbours: list[list[int]] = [[] for _ in blocks]
    alive: list[int] = []
    for index in sorted(range(len(blocks)), key=lambda index: blocks[index].start):
        alive = [other for other in alive if blocks[other].end > blocks[index].start]
        for other in alive:
            neighbours[index].append(other)
            neighbours[other].append(index)
        alive.append(index)
    return neighbours


def _first_fit(
    blocks: Sequence[Block],
    neighbours: Sequence[Sequence[int]],
    order: Callable[[Block], tuple[int, ...]],
) -> list[int]:
    offsets: dict[int, int] = {}
    for index in sorted(range(len(blocks)), key=lambda index: order(blocks[index])):
        block, offset = blocks[index], 0
        taken = (
            (offsets[n], offsets[n] + blocks[n].size) for n in neighbours[index] if n in offsets
        )
        for start, end in sorted(taken):
            if offset + block.size <= start:
                break
            offset = max(offset, round_up(end, block.alignment))
        offsets[index] = offset
    return [offsets[index] for index in range(len(blocks))]
