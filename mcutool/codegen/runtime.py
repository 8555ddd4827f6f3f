"""Joins the files under firmware/ that a library needs into one text.

A library then has no folders, and no file such as port.h that another library's, or the project's
own, could hide or replace.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping

from mcutool.codegen import csyntax
from mcutool.codegen.declarations import all_structs, declare
from mcutool.codegen.render import render
from mcutool.resources import FIRMWARE

_PARAMETERS = "params.h"
"""What the sources include for the types that are generated."""
_FOUNDATION = "runtime/ref.h"
"""What those types need."""
_INCLUDE = re.compile(r'^#include "([^"]+)".*\n+', re.MULTILINE)


def kernels_header(name: str, headers: Iterable[str], space_count: int, uses_float: bool) -> str:
    """`headers` with all that they include, and the parameter types that they name."""
    foundation = _collect([_FOUNDATION])
    kernels = _joined({p: text for p, text in _collect(headers).items() if p not in foundation})
    named = set(re.findall(r"\bmcu_\w+_t\b", kernels))
    structs = {csyntax.type_name(kind): kind for kind in all_structs()}
    return render(
        "library/kernels.h.j2",
        name=name,
        space_count=space_count,
        uses_float=uses_float,
        foundation=_joined(foundation),
        types=declare(structs[each] for each in sorted(named & structs.keys())),
        kernels=kernels,
    )


def assembler_macros(sources: Iterable[str]) -> str:
    return _joined(_collect(sources))


def _collect(roots: Iterable[str]) -> dict[str, str]:
    """Text by path under firmware/. Each file follows those that it includes."""
    sources: dict[str, str] = {}

    def add(path: str) -> None:
        if path not in sources and path != _PARAMETERS:
            text = (FIRMWARE / path).read_text(encoding="utf-8")
            for included in _INCLUDE.findall(text):
                add(posixpath.normpath(posixpath.join(posixpath.dirname(path), included)))
            sources[path] = text

    for root in sorted(roots):
        add(root)
    return sources


def _joined(sources: Mapping[str, str]) -> str:
    return "\n".join(_INCLUDE.sub("", text) for text in sources.values())
