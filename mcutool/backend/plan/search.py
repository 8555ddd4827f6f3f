"""Searches for offsets under a limit, by deciding which of each pair of blocks lies higher.

Every block rests as low as the decisions so far allow, so a later one can still lift it. When a
stack of blocks passes the limit, only the decisions within that stack are to blame. The search
jumps back to the last of them, which keeps trouble at one time from stirring up other times.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Rule(NamedTuple):
    """Block `upper` starts at least `distance` bytes above the start of block `lower`."""

    lower: int
    upper: int
    distance: int


Way = tuple[Rule, ...]
"""One way for two blocks to be alive together. Opposite rules give them the same offset."""


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def search(
    pairs: Sequence[Sequence[Way]], alignments: Sequence[int], highest: Sequence[int], effort: int
) -> list[int] | None:
    """Offsets up to `highest` that keep to one way of each pair, if `effort` moves find any."""
    stacks = _Stacks(alignments, highest)
    decisions: list[_Decision] = []
    while len(decisions) < len(pairs):
        ways = sorted(pairs[len(decisions)], key=stacks.lift_for)
        decisions.append(_Decision(ways[::-1], set(), stacks.mark()))
        while culprits := stacks.impose(decisions[-1].untried.pop(), len(decisions) - 1):
            while culprits:
                last = max(culprits)
                del decisions[last + 1 :]
                decisions[last].culprits.update(culprits - {last})
                if decisions[last].untried:
                    break
                culprits = decisions[last].culprits
            if not culprits or stacks.moves > effort:
                return None
            stacks.undo(decisions[-1].mark)
    return stacks.offsets


class _Decision(NamedTuple):
    untried: list[Way]
    culprits: set[int]
    """The earlier decisions that ruled out the ways already tried."""
    mark: tuple[int, int]


_Support = tuple[int, int] | None
"""The block on which another rests, and the decision that put it there."""


class _Stacks:
    """The lowest offsets that keep to some rules."""

    def __init__(self, alignments: Sequence[int], highest: Sequence[int]) -> None:
        self._alignments, self._highest = alignments, highest
        self.offsets = [0] * len(highest)
        self.moves = 0
        self._supports: list[_Support] = [None] * len(highest)
        self._above: list[list[tuple[Rule, int]]] = [[] for _ in highest]
        self._rules: list[Rule] = []
        self._lifts: list[tuple[int, int, _Support]] = []

    def lift_for(self, way: Way) -> int:
        return min(self.offsets[low] + distance - self.offsets[up] for low, up, distance in way)

    def mark(self) -> tuple[int, int]:
        return len(self._rules), len(self._lifts)

    def undo(self, mark: tuple[int, int]) -> None:
        while len(self._rules) > mark[0]:
            self._above[self._rules.pop().lower].pop()
        while len(self._lifts) > mark[1]:
            block, offset, support = self._lifts.pop()
            self.offsets[block], self._supports[block] = offset, support

    def impose(self, way: Way, decision: int) -> set[int]:
        """Returns the decisions that cannot all hold, or none where all is well."""
        for rule in way:
            self._rules.append(rule)
            self._above[rule.lower].append((rule, decision))
            pending = [(rule, decision)]
            for (lower, upper, distance), cause in pending:
                self.moves += 1
                if self.offsets[lower] + distance <= self.offsets[upper]:
                    continue
                offset = round_up(self.offsets[lower] + distance, self._alignments[upper])
                if upper == rule.lower:
                    return {cause, *self._beneath(lower, down_to=upper)}
                if offset > self._highest[upper]:
                    return {cause, *self._beneath(lower)}
                self._lifts.append((upper, self.offsets[upper], self._supports[upper]))
                self.offsets[upper], self._supports[upper] = offset, (lower, cause)
                pending += self._above[upper]
        return set()

    def _beneath(self, block: int, down_to: int | None = None) -> list[int]:
        """The decisions that hold a block up. They may go round, and then contradict each other."""
        decisions: dict[int, int] = {}
        while block != down_to and block not in decisions and (support := self._supports[block]):
            decisions[block] = support[1]
            block = support[0]
        return list(decisions.values())
