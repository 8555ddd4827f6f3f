"""What a command owes to the files that it reads."""

import logging
from pathlib import Path

from mcutool.formats.extras import find_lost
from mcutool.frontend.model import Model, file_of, graph_of, source_of
from mcutool.ir.graph import Graph
from mcutool.options.settings import Settings
from mcutool.samples.data import paths_in
from mcutool.support.outputs import StrPath

_log = logging.getLogger("mcutool")


def files_read(
    model: Model | StrPath, board: StrPath | None, settings: Settings, *data: object
) -> list[Path]:
    """Those that no output may replace. Any of `data` that is not files is passed over."""
    source = source_of(model) if isinstance(model, Model) else model
    board_file = board and Path(board).is_dir() and Path(board, "board.toml")
    given = (source, board_file or board, *settings.plugins, *settings.sources, *data)
    return [path for each in given for path in paths_in(each)]


def warn_of_lost(model: Model, written: Graph) -> None:
    """For a command that makes a new model from this one's graph."""
    file = file_of(model)
    if file and (lost := ", ".join(find_lost(file.content, graph_of(model), written))):
        _log.warning(
            f"Of {file.path.name if file.path else model.name!r}, the new model leaves out {lost}."
        )
