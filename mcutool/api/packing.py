"""Makes new weights for a library that was generated with `updatable`."""

from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.codegen.layout import SUFFIX, BlobLayout
from mcutool.codegen.packing import plan_update
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.build import Packed
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, protect, require_writable, write_file


def pack(
    model: Model | StrPath,
    library: StrPath,
    output: StrPath,
    *,
    name: str | None = None,
    settings: Settings = DEFAULTS,
) -> Packed:
    """Writes the blob of a retrained model, or names its first layer that does not match.

    `library` is the generated folder, and `name` chooses among its models. The CPU and the options
    are the library's own, so of `settings` only the plugins count.
    """
    path = _layout_file(Path(library), name)
    layout = BlobLayout.read(path)
    model = as_model(model, layout.settings(settings))
    protect([path, *files_read(model, None, settings)], Path(output))
    require_writable(Path(output), Kind.BLOB)
    _, blob = plan_update(graph_of(model), model.name, layout, settings)
    write_file(Path(output), blob, Kind.BLOB)
    return Packed(model.name, path.name.removesuffix(SUFFIX), layout.id, len(blob))


def _layout_file(folder: Path, name: str | None) -> Path:
    every = [folder] if folder.name.endswith(SUFFIX) else sorted(folder.rglob(f"*{SUFFIX}"))
    found = [each for each in every if name in (None, each.name.removesuffix(SUFFIX))]
    if len(found) == 1:
        return found[0]
    if not every:
        raise UsageError(
            f"There is no updatable library in {str(folder)!r}: it has no {SUFFIX} file.",
            "Give the folder that `mcutool generate --updatable` wrote.",
        )
    listed = [each.relative_to(folder).as_posix() for each in every]
    raise UsageError(
        f"{str(folder)!r} has the layouts {listed}.",
        "Choose one with --name, or give its file to --for.",
    )
