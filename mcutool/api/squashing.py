"""Puts a part of a model inside one layer, and takes it out again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcutool.api.conversion import require_circle_name
from mcutool.api.sources import files_read
from mcutool.api.splitting import choose_groups
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import (
    Model,
    as_model,
    graph_of,
    load_any_signature,
    source_of,
    warn_of_lost,
)
from mcutool.ir.graph import Graph
from mcutool.ir.graph.squash import inline_subnets, is_squashed, subnet_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.inspection import macs_by_layer
from mcutool.reports.split import Squashed
from mcutool.samples.data import paths_in
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, protect, write_file
from mcutool.transforms.splitting.cutting import cut_graph
from mcutool.transforms.splitting.squash import squash_part
from mcutool.transforms.splitting.standalone import chain_of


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
    _write_circle(flat, output, paths_in(source_of(model)))
    warn_of_lost(model, flat)


def _write_circle(graph: Graph, output: StrPath, sources: Sequence[Path]) -> None:
    require_circle_name(Path(output))
    protect(sources, Path(output))
    write_file(Path(output), write_bytes(graph), Kind.MODEL)
