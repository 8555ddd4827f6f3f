"""Writes a model in the other format."""

from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.formats.conversion import convert_bytes
from mcutool.formats.schema import Format
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import (
    Model,
    as_exported,
    file_of,
    graph_of,
    load_any_signature,
    warn_of_lost,
)
from mcutool.ir.graph.squash import inline_subnets
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, protect, write_file
from mcutool.transforms.cells import expand_fused_cells
from mcutool.transforms.passes.pipeline import fuse_for_export, run_passes
from mcutool.transforms.quantizing.exporting import standardize
from mcutool.transforms.splitting.squash import find_subnet


def convert(
    source: StrPath,
    output: StrPath,
    *,
    subnet: int | str | None = None,
    settings: Settings = DEFAULTS,
) -> None:
    """Writes a model file as circle or as tflite, whichever `output` ends in.

    With `subnet`, the number or name of a squashed layer, it writes what that layer carries as a
    flat model of its own, whose inputs and outputs are the layer's, in the same order.
    """
    format_of(Path(output))
    protect([Path(source)], Path(output))
    model = load_any_signature(source, settings if subnet is None else DEFAULTS)
    if subnet is not None:
        graph = inline_subnets(find_subnet(graph_of(model), subnet))
        model = Model(f"{graph.name} of {model.name}", "circle", graph)
    model = as_exported(model, settings)
    save(model, output)
    if (file := file_of(model)) and file.graph is not graph_of(model):
        warn_of_lost(model, graph_of(model))


def save(model: Model, output: StrPath) -> None:
    """Writes a model as circle or as tflite, whichever `output` ends in."""
    output, file, graph = Path(output), file_of(model), graph_of(model)
    target = format_of(output)
    protect(files_read(model, None, DEFAULTS), output)
    if model.format == "onnx":
        graph = standardize(expand_fused_cells(graph)) if target is Format.TFLITE else graph
        graph = run_passes(graph, [fuse_for_export])
    content = file.content if file and file.graph is graph else write_bytes(graph)
    subject = repr(file.path.name if file and file.path else model.name)
    write_file(output, convert_bytes(content, target, subject), Kind.MODEL)


def require_circle_name(output: Path) -> None:
    """For a command that writes only circle, which no tflite runtime would load."""
    if output.suffix.lower() == ".tflite":
        raise UsageError(
            f"{str(output)!r} would hold a circle model.",
            "End its name in .circle. `mcutool convert` makes a tflite file of a flat model.",
        )


def format_of(output: Path) -> Format:
    target = Format.__members__.get(output.suffix[1:].upper())
    if target is None:
        raise UsageError(
            f"The name {str(output)!r} does not say which format to write.",
            "End it in .circle or .tflite.",
        )
    return target
