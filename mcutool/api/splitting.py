"""Cuts a model into models that run in turn, or puts one part inside a single layer."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcutool.api.conversion import require_circle_name
from mcutool.api.sources import files_read
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import (
    Model,
    as_model,
    graph_of,
    load_any_signature,
    warn_of_lost,
)
from mcutool.ir.graph import Graph
from mcutool.ir.graph.squash import inline_subnets, is_squashed, subnet_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.inspection import macs_by_layer
from mcutool.reports.split import Split, Squashed, describe_split
from mcutool.support.errors import UsageError
from mcutool.support.folders import write_folder
from mcutool.support.outputs import Kind, StrPath, protect, write_file
from mcutool.targets.cpu import GENERIC
from mcutool.targets.selection import cpu_or_board
from mcutool.transforms.splitting.balance import balanced_cuts
from mcutool.transforms.splitting.cutting import Group, cut_graph, intervals
from mcutool.transforms.splitting.naming import cut_after
from mcutool.transforms.splitting.partition import read_partition
from mcutool.transforms.splitting.squash import squash_part
from mcutool.transforms.splitting.standalone import chain_of

_WIRING = "parts.json"


def split(
    model: Model | StrPath,
    output: StrPath,
    *,
    at: int | str | Sequence[int | str] = (),
    parts: int | None = None,
    part_file: StrPath | None = None,
    cpu: str | None = None,
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
) -> Split:
    """Writes part_0.circle, part_1.circle, ... and parts.json, which says how they join.

    It cuts after the layers `at`, which are numbers or names, or chooses cuts for a number of
    `parts`, or follows a .part file of ONE's. RAM and flash are for `cpu` or `board`, if given.
    """
    if settings.external:
        raise UsageError(
            "The parts' files do not record which layers are external.",
            "Leave out --external here, and give it when you compile the part.",
        )
    model = as_model(model, settings)
    core, target = (GENERIC, None) if cpu is None and board is None else cpu_or_board(cpu, board)
    groups, backends = choose_groups(model, at, parts, part_file, settings)
    chain = chain_of(graph_of(model), groups, settings)
    result = describe_split(
        model.name, graph_of(model), chain, groups, backends, core, target, settings
    )
    files = {
        part.file: write_bytes(graph) for part, graph in zip(result.parts, chain.parts, strict=True)
    }
    files[_WIRING] = f"{result.to_json()}\n".encode()
    write_folder(Path(output), files, files_read(model, board, settings, part_file), keys=[_WIRING])
    warn_of_lost(model, chain.parts[0])
    return result


def choose_groups(
    model: Model,
    at: int | str | Sequence[int | str],
    parts: int | None,
    part_file: StrPath | None,
    settings: Settings,
) -> tuple[Sequence[Group], Sequence[str | None]]:
    """The layers of each part, and its backend."""
    graph, named = graph_of(model), [at] if isinstance(at, int | str) else list(at)
    if [bool(named), parts is not None, part_file is not None].count(True) != 1:
        raise UsageError(
            "A split needs one way of choosing its cuts.",
            "Give one of --at (such as --at 1 7), --parts (such as --parts 3) and --part-file.",
        )
    if settings.hop or settings.row_input:
        raise UsageError(
            "The parts take whole inputs.", "Give --hop or --row-input when you compile a part."
        )
    if not graph.layers:
        raise UsageError("The model has no layers to split.", "Give another model.")
    if part_file is not None:
        assigned = read_partition(Path(part_file), graph)
        return [each.layers for each in assigned], [each.backend for each in assigned]
    if parts is None:
        cuts = [cut_after(graph, layer) for layer in named]
    else:
        cuts = balanced_cuts(graph, macs_by_layer(graph, settings), parts, settings)
    groups = intervals(graph, cuts)
    return groups, [None] * len(groups)


def squash(
    model: Model | StrPath,
    output: StrPath,
    *,
    at: int | str | Sequence[int | str] = (),
    parts: int | None = None,
    part_file: StrPath | None = None,
    main: int | None = None,
    settings: Settings = DEFAULTS,
) -> Squashed:
    """Cuts as `split` does, and writes one model in which the main part is a single layer.

    `main` is the number of a part, from 0. By default it is the part with the most MACs.
    """
    model = as_model(model, settings)
    graph = graph_of(model)
    groups, _ = choose_groups(model, at, parts, part_file, settings)
    chain_of(graph, groups, settings)  # Refuses cuts that no other engine could work with.
    by_layer = macs_by_layer(graph, settings)
    macs = [sum(by_layer[number] for number in group) for group in groups]
    if main is None:
        main = macs.index(max(macs))
    elif not 0 <= main < len(groups):
        raise UsageError(
            f"There is no part {main}: the cuts give {len(groups)}, numbered from 0.",
            f"Give --main a number from 0 to {len(groups) - 1}.",
        )
    squashed = squash_part(graph, cut_graph(graph, groups), main)
    _write_circle(squashed, output, files_read(model, None, settings, part_file))
    warn_of_lost(model, squashed)
    layer = next(each for each in squashed.layers if subnet_of(each) and each not in graph.layers)
    return Squashed(squashed.layers.index(layer), layer.name, main, tuple(groups[main]), macs[main])


def unsquash(model: Model | StrPath, output: StrPath) -> None:
    """Writes the model with each squashed layer replaced by the layers that it carries."""
    model = load_any_signature(model)
    graph = graph_of(model)
    signatures = [replace(s, graph=s.graph and inline_subnets(s.graph)) for s in graph.signatures]
    if not is_squashed(graph) and tuple(signatures) == graph.signatures:
        raise UsageError(
            f"The model {model.name!r} has no squashed layer.",
            "It is flat already: use it as it is.",
        )
    flat = replace(inline_subnets(graph), signatures=tuple(signatures))
    _write_circle(flat, output, files_read(model, None, DEFAULTS))
    warn_of_lost(model, flat)


def _write_circle(graph: Graph, output: StrPath, sources: Sequence[Path]) -> None:
    require_circle_name(Path(output))
    protect(sources, Path(output))
    write_file(Path(output), write_bytes(graph), Kind.MODEL)
