"""What a model file holds besides its graph, and so what a file written from the graph lacks."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcutool.formats import schema
from mcutool.formats.reader import map_file, read_bytes, reporting_damage
from mcutool.graph.squash import subnet_of

# The first is written again. The others tell how the old file was made, and no runtime needs them.
_UNMISSED = (
    schema.EXACT_FLOATS,
    "min_runtime_version",
    "CONVERSION_METADATA",
    "keep_stablehlo_constant",
)


def find_extras(path: Path) -> list[str]:
    """A phrase for each."""
    content, subject = map_file(path), repr(str(path))
    graph, _ = read_bytes(content, subject)
    layers = (layer for each in graph.walk() for layer in each.layers)
    subnets = {each for layer in layers if (inner := subnet_of(layer)) for each in inner.walk()}
    with reporting_damage(content, subject):
        found = list(
            _extras(schema.table("Model").GetRootAs(content), len({*graph.walk()} - subnets))
        )
    return [*found, "appended files"] if zipfile.is_zipfile(path) else found


def _extras(model: Any, graphs_run: int) -> Iterator[str]:
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        yield f"the signature {(signature.SignatureKey() or b'').decode(errors='replace')!r}"
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if (name := (entry.Name() or b"").decode(errors="replace")) not in _UNMISSED:
            yield f"the metadata {name!r}"
    if model.SubgraphsLength() > graphs_run:
        yield "graphs that the main graph never runs"
    graphs = map(model.Subgraphs, range(model.SubgraphsLength()))
    stored = (g.Tensors(n).Quantization() for g in graphs for n in range(g.TensorsLength()))
    if any(each and each.MinLength() and not each.ScaleLength() for each in stored):
        yield "the ranges recorded for quantising"
