"""What a command owes to the files that it reads."""

import logging
from pathlib import Path

from mcutool.api.model import Model, StrPath, source_of
from mcutool.api.samples import paths_in
from mcutool.formats.extras import find_extras
from mcutool.settings import Settings

_log = logging.getLogger("mcutool")


def files_read(
    model: Model | StrPath, board: StrPath | None, settings: Settings, *data: object
) -> list[Path]:
    """Those that no output may replace. Any of `data` that is not files is passed over."""
    source = source_of(model) if isinstance(model, Model) else model
    board_file = board and Path(board).is_dir() and Path(board, "board.toml")
    given = (source, board_file or board, *settings.plugins, *settings.sources, *data)
    return [path for each in given for path in paths_in(each)]


def warn_of_extras(model: Model) -> None:
    """For a command that makes a new model from this one's graph."""
    source = source_of(model)
    if source and source.is_file() and (extras := find_extras(source)):
        _log.warning(f"Only the graph of {source.name!r} is kept, and not {', '.join(extras)}.")
