"""Assembles a library. The same plans and names always give the same bytes."""

from collections.abc import Mapping

from mcutool.backend.plan import Plan
from mcutool.backend.plan.plan import ARENA_ALIGNMENT, STATE_ALIGNMENT
from mcutool.codegen.fingerprint import PENDING, fingerprint_of
from mcutool.codegen.instances import KernelPool
from mcutool.codegen.library import Bundle, Library
from mcutool.codegen.naming import Symbols, check_names, joint_name
from mcutool.codegen.ports import sides_of
from mcutool.codegen.provenance import Provenance
from mcutool.codegen.render import render, render_c
from mcutool.codegen.resets import resets_of
from mcutool.codegen.runtime import (
    assembler_macros,
    guards_for,
    kernels_header,
    makes_unaligned_accesses,
)
from mcutool.codegen.steps import StepTable
from mcutool.codegen.training import training_entry
from mcutool.ir.program.status import TRAINING_STATUSES, Status


def generate_library(plan: Plan, name: str) -> Library:
    """With no provenance, so that a source id or build id depends only on the code."""
    return generate_bundle({name: plan}, {}).libraries[0]


def generate_bundle(plans: Mapping[str, Plan], provenance: Mapping[str, Provenance]) -> Bundle:
    """The models are one translation unit, so they share kernels that are all still static."""
    name = joint_name(check_names(list(plans)))
    symbols = Symbols()
    kernels = KernelPool(name, symbols)
    tables = {
        model: StepTable(plan, kernels, symbols, f"_{model}" if len(plans) > 1 else "")
        for model, plan in plans.items()
    }
    arena_bytes = max(plan.arena_bytes for plan in plans.values())
    shared = {"fingerprint": PENDING, "is_unaligned": makes_unaligned_accesses(kernels.needs)}
    values = {
        model: _values(model, table, arena_bytes, [*plans]) | shared
        for model, table in tables.items()
    }

    def headers(facts: Mapping[str, Provenance]) -> dict[str, str]:
        return {f"{m}.h": _header(plans[m], values[m], facts.get(m, ())) for m in plans}

    files = headers({})
    files[f"{name}.c"] = render_c(
        "library/library.c.j2",
        name=name,
        fingerprint=PENDING,
        models={model: _source(plan, values[model]) for model, plan in plans.items()},
        expansions=kernels.expansions,
        instances=kernels.instances,
    )
    files[f"{name}_constants.h"] = render_c(
        "library/constants.h.j2",
        name=name,
        fingerprint=PENDING,
        models={model: table.pool.constants for model, table in tables.items()},
    )
    is_external = any(plan.program.external for plan in plans.values())
    runtime = ["runtime/external.h" if is_external else "runtime/interpreter.h"]
    if any(plan.program.training_state for plan in plans.values()):
        runtime.append("runtime/checkpoint.h")
    files[f"{name}_kernels.h"] = kernels_header(
        name,
        {
            *runtime,
            *guards_for(kernels.needs),
            *(instance.source for instance in kernels.instances),
        },
        space_count=max(table.layout.space_count for table in tables.values()),
        uses_float=any(table.uses_float for table in tables.values()),
        fingerprint=PENDING,
        models=plans,
    )
    if kernels.expansions:
        files[f"{name}_kernels.S"] = render(
            "library/kernels.S.j2",
            name=name,
            macros=assembler_macros({each.assembly.source for each in kernels.expansions}),
            expansions=kernels.expansions,
        )
    fingerprint = fingerprint_of(files)
    files |= headers(provenance)  # After the hash, which renaming a model's file must not change.
    files = {path: text.replace(PENDING, fingerprint) for path, text in files.items()}
    libraries = (_library(model, table, files, fingerprint) for model, table in tables.items())
    return Bundle(name, files, arena_bytes, tuple(libraries), kernels.needs)


def _header(plan: Plan, values: Mapping[str, object], provenance: Provenance) -> str:
    parts = [*_features(plan), *(["kept_inputs"] if plan.program.keeps_inputs else [])]
    templates = (f"library/{part}.h.j2" for part in parts)
    return render_c("library/model.h.j2", *templates, **values, provenance=provenance)


def _source(plan: Plan, values: Mapping[str, object]) -> str:
    parts = _features(plan)
    return render("library/model.c.j2", *(f"library/{part}.c.j2" for part in parts), **values)


def _features(plan: Plan) -> list[str]:
    """The optional parts of the API. Each has a template for the header and one for the source."""
    program = plan.program
    wanted = {
        "external": program.external,
        "rows": program.supplied,
        "training": program.training_state,
    }
    return [feature for feature, is_wanted in wanted.items() if is_wanted]


def _values(name: str, table: StepTable, arena_bytes: int, names: list[str]) -> dict[str, object]:
    """The variables of one model's templates."""
    plan, program = table.plan, table.plan.program
    inputs, outputs = sides_of(plan, name.upper())
    return {
        "name": name,
        "macro": name.upper(),
        "tag": table.tag,
        "other_models": [other for other in names if other != name],
        "arena_bytes": arena_bytes,
        "used_bytes": plan.arena_bytes,
        "arena_alignment": ARENA_ALIGNMENT,
        "state_words": plan.state_bytes // STATE_ALIGNMENT,
        "state_address": "model->state" if plan.state_bytes else "NULL",
        "state": resets_of(plan, table.pool),
        "training": training_entry(plan, table.pool),
        "statuses": [s for s in Status if program.training_state or s not in TRAINING_STATUSES],
        "inputs": inputs,
        "outputs": outputs,
        "convertible": [port for port in (*inputs.ports, *outputs.ports) if port.conversion],
        "buffer_bytes": [buffer.nbytes for buffer in program.external],
        "external_count": len(program.callers_buffers),
        "first_external": table.layout.first_external,
        "io_alignment": max((buffer.alignment for buffer in program.external), default=1),
        "user_functions": sorted({each.symbol for each in program.user_functions}),
        "steps": table.entries,
    }


def _library(name: str, table: StepTable, files: Mapping[str, str], fingerprint: str) -> Library:
    plan, program = table.plan, table.plan.program
    return Library(
        name=name,
        files=files,
        input_bytes=tuple(port.view.nbytes for port in program.inputs),
        output_bytes=tuple(port.view.nbytes for port in program.outputs),
        arena_bytes=plan.arena_bytes,
        constant_bytes=table.pool.nbytes,
        fingerprint=fingerprint,
        shaped_outputs={i: p.extents.size for i, p in enumerate(program.outputs) if p.extents},
        step_layers=tuple(entry.description for entry in table.layout.entries),
        has_state=plan.state_bytes > 0,
        external_io=bool(program.external),
        row_input=bool(program.supplied),
        user_functions=program.user_functions,
        checkpoint_bytes=program.training_state.nbytes if program.training_state else 0,
    )
