"""Placement on its own, against an exact solver."""

import itertools
import math

import pytest

from mcutool.backend.plan.placement import Allocation, extent, peak_of, place, round_up
from tests.helpers.maker import Maker


def random_chains(m, blocks, times, largest, alignments):
    chains = []
    while sum(map(len, chains)) < blocks:
        chain, alignment, start = [], m.choice(*alignments), m.integer(-1, times)
        for _ in range(m.choice(1, 1, 2, 3)):
            end = start + m.choice(1 + bool(chain), 2, 3, m.integer(2, times))
            size, lead = m.integer(0, largest), m.choice(None, m.integer(0, largest // 3))
            chain.append(Allocation(size, alignment, start, end, m.choice(0, 0, 0, 2), lead))
            start = end - 1
        chains.append(chain)
    return chains


def numbered(chains):
    return [(number, at, b) for number, chain in enumerate(chains) for at, b in enumerate(chain)]


def agree(earlier, offset, later, later_offset):
    (chain, at, one), (later_chain, later_at, other) = earlier, later
    if max(one.start, other.start) >= min(one.end, other.end):
        return True
    if max(offset, later_offset) >= min(offset + one.size, later_offset + other.size):
        return True
    below = offset - later_offset
    is_heir = (later_chain, later_at) == (chain, at + 1)
    return is_heir and (below == 0 if one.lead is None else below >= one.lead)


def checked_extent(chains):
    offsets = place(chains)
    placed = list(zip(numbered(chains), itertools.chain(*offsets), strict=True))
    assert all(offset >= 0 and offset % block.alignment == 0 for (*_, block), offset in placed)
    assert all(agree(*one, *other) for one, other in itertools.combinations(placed, 2))
    assert extent(chains, offsets) >= peak_of(chains)[1]
    return extent(chains, offsets)


def fits(chains, limit):
    """Tries every offset of every block, striking out those that each choice forbids."""
    blocks = numbered(chains)

    def solve(options):
        if not options:
            return True
        chosen = min(options, key=lambda index: len(options[index]))

        def allows(offset, index, its):
            pair = sorted([(chosen, offset), (index, its)])
            return agree(blocks[pair[0][0]], pair[0][1], blocks[pair[1][0]], pair[1][1])

        others = [(index, left) for index, left in options.items() if index != chosen]
        return any(
            solve({index: [o for o in left if allows(offset, index, o)] for index, left in others})
            for offset in options[chosen]
        )

    offsets = (range(0, limit - b.size - b.margin + 1, b.alignment) for *_, b in blocks)
    return solve(dict(enumerate(offsets)))


@pytest.mark.parametrize("seed", range(100))
def test_small_problems_are_solved_exactly(seed):
    m = Maker("exact", seed)
    chains = random_chains(m, 6, 4, 7, m.choice((1,), (1, 2), (1, 2, 4), (2, 4)))
    unit = math.gcd(*(chain[0].alignment for chain in chains))
    found = round_up(checked_extent(chains), unit)
    assert fits(chains, found)
    assert found - unit < peak_of(chains)[1] or not fits(chains, found - unit)


@pytest.mark.parametrize("seed", range(3))
def test_large_problems_are_solved_soundly(seed):
    m = Maker("large", seed)
    checked_extent(random_chains(m, 60, m.choice(20, 150), 3000, (4, 4, 16)))


def test_an_output_drops_further_than_its_lead_to_leave_room_above():
    chains = [
        [Allocation(20, 1, 0, 2, lead=0), Allocation(10, 1, 1, 3)],
        [Allocation(10, 1, 1, 2)],
        [Allocation(20, 1, 2, 4, lead=2), Allocation(20, 1, 3, 5)],
        [Allocation(10, 1, 4, 5)],
    ]
    assert checked_extent(chains) == 30


def test_a_long_chain_of_layers_needs_only_its_largest_step():
    m = Maker("long")
    chains = [[Allocation(4 * m.integer(1, 500), 4, time, time + 2)] for time in range(300)]
    chains += [[Allocation(4 * m.integer(1, 20), 4, time, time + 1)] for time in range(300)]
    assert checked_extent(chains) == peak_of(chains)[1]


def test_an_over_read_stays_inside_the_arena():
    assert checked_extent([[Allocation(8, 4, 0, 1, margin=3)]]) == 11


def test_nothing_takes_no_room():
    assert checked_extent([]) == 0
