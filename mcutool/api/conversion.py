"""Writes a model in the other format."""

from pathlib import Path

from mcutool.formats.conversion import convert_bytes
from mcutool.formats.reader import map_file, read_bytes
from mcutool.formats.schema import Format
from mcutool.formats.signatures import first_signature
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import Model, file_of, graph_of, source_of
from mcutool.ir.graph.squash import inline_subnets
from mcutool.samples.data import paths_in
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, protect, write_file
from mcutool.transforms.splitting.squash import find_subnet


def convert(source: StrPath, output: StrPath, *, subnet: int | str | None = None) -> None:
    """Writes a model file as circle or as tflite, whichever `output` ends in.

    With `subnet`, the number or name of a squashed layer, it writes what that layer carries as a
    flat model of its own, whose inputs and outputs are the layer's, in the same order.
    """
    source, output = Path(source), Path(output)
    target = _format_of(output)
    protect([source], output)
    content, subject = map_file(source), repr(str(source))
    if subnet is not None:
        graph, _ = read_bytes(content, subject, first_signature)
        content = write_bytes(inline_subnets(find_subnet(graph, subnet)))
        subject = f"The subnet of {subject}"
    write_file(output, convert_bytes(content, target, subject), Kind.MODEL)


def save(model: Model, output: StrPath) -> None:
    """Writes a model as circle or as tflite, whichever `output` ends in."""
    output = Path(output)
    target = _format_of(output)
    protect(paths_in(source_of(model)), output)
    content = file.content if (file := file_of(model)) else write_bytes(graph_of(model))
    write_file(output, convert_bytes(content, target, repr(model.name)), Kind.MODEL)


def require_circle_name(output: Path) -> None:
    """For a command that writes only circle, which no tflite runtime would load."""
    if output.suffix.lower() == ".tflite":
        raise UsageError(
            f"{str(output)!r} would hold a circle model.",
            "End its name in .circle. `mcutool convert` makes a tflite file of a flat model.",
        )


def _format_of(output: Path) -> Format:
    target = Format.__members__.get(output.suffix[1:].upper())
    if target is None:
        raise UsageError(
            f"The name {str(output)!r} does not say which format to write.",
            "End it in .circle or .tflite.",
        )
    return target
