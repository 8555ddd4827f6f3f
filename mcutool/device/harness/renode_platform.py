"""Copies a Renode platform and the files that it names, so that Renode downloads nothing."""

import re
from collections.abc import Sequence
from pathlib import Path

from mcutool.support.errors import UsageError
from mcutool.targets.board import Board

PLATFORM = "board.repl"

_REFERENCE = re.compile(rb'^(\s*(?:using|filename:)\s*")([^"\n]+)"', re.MULTILINE)
_APPLY_SVD = re.compile(rb"\bApplySVD\b.*")
"""It fetches a file of registers' names and reset values."""
_NO_EFFECT = b"UnhandledAccessBehaviour Report"
"""It sets the default. A list of commands may not be empty."""
_CYCLE_COUNTER = re.compile(rb"^(\w+):\s*Miscellaneous\.DWT\b", re.MULTILINE)


def platform_files(board: Board, roots: Sequence[Path], clock_hz: int) -> dict[str, bytes]:
    """By name. `PLATFORM` is the board's, with what the image needs of it."""
    assert board.renode is not None
    names: dict[Path, str] = {}
    files: dict[str, bytes] = {}

    def copy(reference: str, beside: Path | None) -> bytes:
        file = _find(reference, [beside, *roots] if beside else roots)
        if file not in names:
            name = names[file] = f"part{len(names)}{file.suffix}"
            text = _read(file)
            if file.suffix == ".repl":
                text = _REFERENCE.sub(
                    lambda found: (
                        b'%s%s"' % (found[1], copy(found[2].decode(errors="replace"), file.parent))
                    ),
                    _APPLY_SVD.sub(_NO_EFFECT, text),
                )
            files[name] = text
        return names[file].encode()

    entries = [b'using "./%s"' % copy(board.renode.platform, board.folder)]
    for counter in _CYCLE_COUNTER.findall(b"\n".join(files.values())):
        entries.append(b"%s: { frequency: %d }" % (counter, clock_hz))
    if board.chip == "nrf52" and board.renode.uart and not board.own_driver:
        # The chip chooses by a register between its UART and its UARTE, and Renode by this.
        entries.append(b"%s: { easyDMA: false }" % board.renode.uart.encode())
    return files | {PLATFORM: b"\n".join([*entries, b""])}


def _find(reference: str, folders: Sequence[Path]) -> Path:
    for folder in folders:
        if (file := folder / reference).is_file():
            return file.resolve()
    raise UsageError(
        f"The Renode platform needs {reference}, which is in none of "
        f"{', '.join(map(str, dict.fromkeys(folders)))}.",
        "Check its name, or copy it into the first of those folders.",
    )


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(
            f"{file} cannot be read: {error.strerror}.", "Check its permissions."
        ) from error
