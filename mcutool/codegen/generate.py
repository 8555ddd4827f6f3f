"""Assembles a library. The same plan and name always give the same bytes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mcutool.codegen import csyntax
from mcutool.codegen.declarations import Declarations, all_structs, declare
from mcutool.codegen.library import Library
from mcutool.codegen.naming import check_name
from mcutool.codegen.render import render
from mcutool.codegen.runtime import GENERATED_HEADER, collect_sources
from mcutool.codegen.steps import StepTable
from mcutool.codegen.table import Table
from mcutool.graph import Shape
from mcutool.plan import Plan
from mcutool.plan.plan import ARENA_ALIGNMENT, STATE_ALIGNMENT
from mcutool.program import Port
from mcutool.program.status import Status

_RUNTIME_FOLDER = "mcu"


@dataclass(frozen=True)
class _PortEntry:
    comment: str
    nbytes: int
    offset: int | None
    """Where it is in the arena, unless it is the caller's."""
    rank: int
    shape: Shape
    shape_offset: int | None
    """Where the shape is in the arena, if it depends on data."""


def generate_library(plan: Plan, name: str) -> Library:
    program, layout = plan.program, Table.of(plan.program)
    table = StepTable(plan, layout, check_name(name))
    entry = "runtime/external.h" if program.external else "runtime/interpreter.h"
    headers = sorted({entry, *(each.routine.source for each in layout.entries)})
    macros = sorted({assembly.source for assembly in table.expansions})
    runtime = collect_sources((*headers, *macros))
    runtime[GENERATED_HEADER] = render(
        "library/params.h.j2", types=_types_used_by(runtime), space_count=layout.space_count
    )

    values = {
        "name": name,
        "macro": name.upper(),
        "runtime": _RUNTIME_FOLDER,
        "arena_bytes": plan.arena_bytes,
        "arena_alignment": ARENA_ALIGNMENT,
        "state_words": plan.state_bytes // STATE_ALIGNMENT,
        "state": [(plan.offsets[buffer], buffer) for buffer in plan.state],
        "statuses": list(Status),
        "inputs": _ports(plan, program.inputs),
        "outputs": _ports(plan, program.outputs),
        "keeps_inputs": program.keeps_inputs,
        "external": program.external,
        "io_alignment": max((buffer.alignment for buffer in program.external), default=1),
        "headers": headers,
        "macros": macros,
        "expansions": list(table.expansions.values()),
        "instances": list(table.instances.values()),
        "constants": table.pool.constants,
        "steps": table.entries,
    }
    files = {
        f"{name}.h": render("library/model.h.j2", **values),
        f"{name}.c": render("library/model.c.j2", **values),
    }
    if table.expansions:
        files[f"{name}_kernels.S"] = render("library/kernels.S.j2", **values)
    files.update({f"{_RUNTIME_FOLDER}/{path}": text for path, text in runtime.items()})
    return Library(
        name=name,
        files=files,
        input_bytes=tuple(port.view.nbytes for port in program.inputs),
        output_bytes=tuple(port.view.nbytes for port in program.outputs),
        arena_bytes=plan.arena_bytes,
        constant_bytes=table.pool.nbytes,
        shaped_outputs={i: p.extents.size for i, p in enumerate(program.outputs) if p.extents},
        step_layers=tuple(entry.description for entry in layout.entries),
        has_state=plan.state_bytes > 0,
        external_io=bool(program.external),
    )


def _ports(plan: Plan, ports: Iterable[Port]) -> list[_PortEntry]:
    return [
        _PortEntry(
            csyntax.comment(
                f"{'up to ' if port.extents else ''}{port.tensor.describe()} {port.tensor.name!r}"
            ),
            port.view.nbytes,
            None if plan.program.external else plan.address(port.view),
            port.extents.size if port.extents else port.tensor.rank,
            port.tensor.shape,
            plan.address(port.extents) if port.extents else None,
        )
        for port in ports
    ]


def _types_used_by(sources: Mapping[str, str]) -> Declarations:
    named = set(re.findall(r"\bmcu_\w+_t\b", "\n".join(sources.values())))
    structs = {csyntax.type_name(kind): kind for kind in all_structs()}
    return declare(structs[name] for name in sorted(named & structs.keys()))
