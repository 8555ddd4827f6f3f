"""Assembles a library. The same plans and names always give the same bytes."""

import textwrap
from collections.abc import Iterator, Mapping

from mcutool.backend.plan import Plan
from mcutool.backend.plan.plan import ARENA_ALIGNMENT, STATE_ALIGNMENT
from mcutool.codegen import csyntax
from mcutool.codegen.fingerprint import PENDING, fingerprint_of
from mcutool.codegen.instances import KernelPool
from mcutool.codegen.layout import SUFFIX
from mcutool.codegen.library import Bundle, Library
from mcutool.codegen.naming import Symbols, check_names, joint_name
from mcutool.codegen.ports import Side, sides_of
from mcutool.codegen.provenance import Provenance
from mcutool.codegen.render import render, render_c
from mcutool.codegen.resets import resets_of
from mcutool.codegen.runtime import (
    guards_for,
    joined_sources,
    kernels_header,
    makes_unaligned_accesses,
)
from mcutool.codegen.stack import stack_allowance
from mcutool.codegen.steps import StepTable
from mcutool.codegen.training import training_entry
from mcutool.codegen.updates import BlobEntry, blob_entry
from mcutool.ir.program.status import TRAINING_STATUSES, UPDATE_STATUSES, Status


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
    values, blobs = {}, {}
    for model, table in tables.items():
        sides = sides_of(table.plan, model, table.learned)
        resets = resets_of(table.plan, table.pool, table.learned)
        blobs[model] = blob_entry(table, sides, resets)
        values[model] = _values(model, table, sides, arena_bytes, [*plans]) | shared
        values[model] |= {"state": resets, "blob": blobs[model]}

    def headers(facts: Mapping[str, Provenance]) -> dict[str, str]:
        return {f"{m}.h": _header(plans[m], values[m], facts.get(m, ())) for m in plans}

    def constants(initial: Mapping[str, BlobEntry | None]) -> dict[str, str]:
        arrays = {model: [*table.pool.constants] for model, table in tables.items()}
        for model, blob in initial.items():
            arrays[model] += [blob.constant] if blob else []
        text = render_c("library/constants.h.j2", name=name, fingerprint=PENDING, models=arrays)
        return {f"{name}_constants.h": text}

    files = headers({})
    files[f"{name}.c"] = render_c(
        "library/library.c.j2",
        name=name,
        fingerprint=PENDING,
        models={model: _source(plan, values[model]) for model, plan in plans.items()},
        expansions=kernels.expansions,
        instances=kernels.instances,
    )
    files |= constants({})
    files |= _kernel_files(name, kernels, tables)
    fingerprint = fingerprint_of(files)
    # After the hash, which neither renaming a model's file nor retraining it may change.
    files |= headers(provenance)
    if any(blobs.values()):
        files |= constants(blobs)
        files |= {model + SUFFIX: blob.layout.to_json() for model, blob in blobs.items() if blob}
    files = {path: text.replace(PENDING, fingerprint) for path, text in files.items()}
    libraries = (_library(m, table, blobs[m], files, fingerprint) for m, table in tables.items())
    return Bundle(name, files, arena_bytes, tuple(libraries), kernels.needs)


def _kernel_files(
    name: str, kernels: KernelPool, tables: Mapping[str, StepTable]
) -> dict[str, str]:
    """The C of the runtime and the kernels in one header, and any assembly beside it."""
    headers = {*guards_for(kernels.needs), *(instance.source for instance in kernels.instances)}
    plans = [table.plan for table in tables.values()]
    is_external = any(plan.program.external for plan in plans)
    headers.add("runtime/external.h" if is_external else "runtime/interpreter.h")
    if any(plan.program.training_state for plan in plans):
        headers.add("runtime/checkpoint.h")
    if any(plan.is_updatable for plan in plans):
        headers.add("runtime/blob.h")
    files = {
        f"{name}_kernels.h": kernels_header(
            name,
            headers,
            space_count=max(table.layout.space_count for table in tables.values()),
            uses_float=any(table.uses_float for table in tables.values()),
            fingerprint=PENDING,
            models=tables,
        )
    }
    if kernels.expansions:
        files[f"{name}_kernels.S"] = render(
            "library/kernels.S.j2",
            name=name,
            macros=joined_sources({each.assembly.source for each in kernels.expansions}),
            expansions=kernels.expansions,
        )
    return files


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
        "updatable": plan.is_updatable,
    }
    return [feature for feature, is_wanted in wanted.items() if is_wanted]


def _values(
    name: str, table: StepTable, sides: tuple[Side, Side], arena_bytes: int, names: list[str]
) -> dict[str, object]:
    """The variables of one model's templates."""
    plan, program = table.plan, table.plan.program
    inputs, outputs = sides
    unused = (() if program.training_state else TRAINING_STATUSES) + (
        () if plan.is_updatable else UPDATE_STATUSES
    )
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
        "training": training_entry(plan, table.pool),
        "statuses": [each for each in Status if each not in unused],
        "inputs": inputs,
        "outputs": outputs,
        "convertible": [port for port in (*inputs.ports, *outputs.ports) if port.conversion],
        "buffer_bytes": [buffer.nbytes for buffer in program.external],
        "spaces": dict(enumerate(_bases(plan), table.layout.first_external)),
        "blob_space": table.layout.blob_space,
        "io_alignment": max((buffer.alignment for buffer in program.external), default=1),
        "user_functions": sorted({each.symbol for each in program.user_functions}),
        "stack": stack_allowance(table),
        "steps": table.entries,
        "step_names": list(_step_names(table)),
        "slice_ends": textwrap.wrap(", ".join(map(csyntax.scalar, table.layout.slice_ends)), 100),
    }


def _bases(plan: Plan) -> Iterator[str]:
    """The addresses of the spaces that lie outside the arena and the state."""
    yield from (f"model->buffers[{slot}]" for slot, _ in enumerate(plan.program.external))
    yield from ("(uint8_t *)&reader" for _ in plan.program.supplied)
    if plan.is_updatable:
        yield "(uint8_t *)(uintptr_t)model->weights"


def _step_names(table: StepTable) -> Iterator[str]:
    for entry in table.layout.entries:
        *pieces, last = csyntax.string_pieces(entry.description)
        yield from (*pieces, f"{last},")


def _library(
    name: str, table: StepTable, blob: BlobEntry | None, files: Mapping[str, str], fingerprint: str
) -> Library:
    plan, program = table.plan, table.plan.program
    return Library(
        name=name,
        files=files,
        input_bytes=tuple(port.view.nbytes for port in program.inputs),
        output_bytes=tuple(port.view.nbytes for port in program.outputs),
        arena_bytes=plan.arena_bytes,
        constant_bytes=table.pool.nbytes + (len(blob.content) if blob else 0),
        fingerprint=fingerprint,
        shaped_outputs={i: p.extents.size for i, p in enumerate(program.outputs) if p.extents},
        step_layers=tuple(entry.description for entry in table.layout.entries),
        has_state=plan.state_bytes > 0,
        external_io=bool(program.external),
        row_input=bool(program.supplied),
        user_functions=program.user_functions,
        checkpoint_bytes=program.training_state.nbytes if program.training_state else 0,
        blob=blob.content if blob else b"",
        layout=blob.layout if blob else None,
    )
