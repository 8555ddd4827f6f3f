"""Joins the files under firmware/ that a library needs into one text.

A library then has no folders, and no file such as port.h that another library's, or the project's
own, could hide or replace.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping

from mcutool.codegen import csyntax
from mcutool.codegen.declarations import all_structs, declare
from mcutool.codegen.render import render_c
from mcutool.support.resources import FIRMWARE
from mcutool.targets.cpu import Feature

_PARAMETERS = "params.h"
"""The name under which sources include the generated parameter types."""
_BASE_HEADER = "runtime/ref.h"
"""The header that those types depend on."""
_INCLUDE = re.compile(r'^#include "([^"]+)".*\n+', re.MULTILINE)

_UNALIGNED = Feature.DSP | Feature.MVE
_GUARDS = {
    "kernels/dsp/require.h": Feature.DSP | Feature.FPU | Feature.MVE,
    "kernels/unaligned.h": _UNALIGNED,
    "kernels/rv32/require.h": Feature.RV32,
}
"""Each stops a build whose options do not suit kernels with any of these needs."""


def makes_unaligned_accesses(needs: Feature) -> bool:
    """Whether the assembly makes any. In the C, that is the compiler's choice."""
    return bool(needs & _UNALIGNED)


def guards_for(needs: Feature) -> list[str]:
    return [header for header, features in _GUARDS.items() if needs & features]


def kernels_header(
    name: str,
    headers: Iterable[str],
    space_count: int,
    uses_float: bool,
    fingerprint: str = "0",
    models: Iterable[str] = (),
) -> str:
    """`headers` with all that they include, and the parameter types that they name.

    It compiles only after headers of `models` that have the same fingerprint.
    """
    base_header = _collect([_BASE_HEADER])
    kernels = _joined({p: text for p, text in _collect(headers).items() if p not in base_header})
    named = set(re.findall(r"\bmcu_\w+_t\b", kernels))
    structs = {csyntax.type_name(kind): kind for kind in all_structs()}
    return render_c(
        "library/kernels.h.j2",
        name=name,
        fingerprint=fingerprint,
        models=models,
        space_count=space_count,
        uses_float=uses_float,
        base_header=_joined(base_header),
        types=declare(structs[each] for each in sorted(named & structs.keys())),
        kernels=kernels,
    )


def joined_sources(sources: Iterable[str]) -> str:
    return _joined(_collect(sources))


def macro_parameters(source: str, macro: str) -> list[str]:
    """The names in the definition of an assembler macro."""
    text = (FIRMWARE / source).read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(r"\b[a-z]\w*", re.findall(rf"^\.macro {macro} (.*)", text, re.MULTILINE)[0])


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
