"""The files that a command reads."""

from pathlib import Path

from mcutool.frontend.model import Model, file_of
from mcutool.options.settings import Settings
from mcutool.samples.data import paths_in
from mcutool.support.outputs import StrPath


def files_read(
    model: Model | StrPath, board: StrPath | None, settings: Settings, *data: object
) -> list[Path]:
    """Those that no output may replace. Any of `data` that names no files is harmless."""
    file = file_of(model) if isinstance(model, Model) else None
    source = [file.path, *file.side_files] if file else model
    board_file = board and Path(board).is_dir() and Path(board, "board.toml")
    given = (source, board_file or board, *settings.plugins, *settings.sources, *data)
    return [path for each in given for path in paths_in(each)]
