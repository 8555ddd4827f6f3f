"""Connected components. A link is a sequence of items, and joins them all."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def components(items: Iterable[T], links: Iterable[Sequence[Hashable]]) -> list[list[T]]:
    """In the order of `items`. A link may pass through something that is not among them."""
    parents: dict[Hashable, Hashable] = {}

    def root(item: Hashable) -> Hashable:
        while (parent := parents.get(item, item)) != item:
            parents[item] = parents.get(parent, parent)
            item = parent
        return item

    for link in links:
        for item in link[1:]:
            parents[root(item)] = root(link[0])
    sets = defaultdict(list)
    for item in items:
        sets[root(item)].append(item)
    return list(sets.values())


def connected_to(seeds: Sequence[T], links: Sequence[Sequence[T]]) -> set[T]:
    """The seeds, and all that the links join to them."""
    items = (*seeds, *(item for link in links for item in link))
    return set(components(items, [seeds, *links])[0]) if seeds else set()
