"""Compiles translation units. A process compiles those of the runner only once."""

import posixpath
import re
from collections.abc import Hashable, Mapping, Sequence

from mcutool.device.toolchain.workspace import Workspace

_cache: dict[Hashable, bytes] = {}


def compile_units(
    workspace: Workspace,
    command: tuple[str, ...],
    units: Sequence[str],
    cacheable: Mapping[str, bytes],
) -> list[str]:
    """Returns the objects' names. A unit is cached if `cacheable` has it and all its headers."""
    inputs = {unit: with_includes(unit, cacheable) for unit in units}
    keys = {unit: (command, unit, files) for unit, files in inputs.items() if files}
    cached = {unit: _cache[key] for unit, key in keys.items() if key in _cache}
    workspace.write({f"{unit}.o": content for unit, content in cached.items()})
    missing = [unit for unit in units if unit not in cached]
    workspace.run_together([(*command, "-c", unit, "-o", f"{unit}.o") for unit in missing])
    _cache.update({key: workspace.read(f"{unit}.o") for unit, key in keys.items()})
    return [f"{unit}.o" for unit in units]


def with_includes(unit: str, files: Mapping[str, bytes]) -> tuple[bytes, ...] | None:
    """A unit and the headers that it names in quotes, at any depth. None if `files` lacks one."""
    names = [unit]
    for name in names:
        if name not in files:
            return None
        for header in re.findall(rb'#include "(.+?)"', files[name]):
            if (path := posixpath.join(posixpath.dirname(name), header.decode())) not in names:
                names.append(path)
    return tuple(files[name] for name in names)
