"""Picks out the files under firmware/ that a library needs."""

import posixpath
import re
from collections.abc import Iterable

from mcutool.resources import FIRMWARE

GENERATED_HEADER = "params.h"
_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


def collect_sources(roots: Iterable[str]) -> dict[str, str]:
    """The text of `roots` and of all that they include, by path under firmware/."""
    sources: dict[str, str] = {}
    pending = list(roots)
    while pending:
        path = pending.pop()
        if path not in sources and path != GENERATED_HEADER:
            sources[path] = (FIRMWARE / path).read_text(encoding="utf-8")
            pending += (
                posixpath.normpath(posixpath.join(posixpath.dirname(path), included))
                for included in _INCLUDE.findall(sources[path])
            )
    return dict(sorted(sources.items()))
