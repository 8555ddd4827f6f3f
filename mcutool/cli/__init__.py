"""The command line. It parses, calls the `mcutool` package, and prints."""

import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from mcutool.cli.commands import app
from mcutool.cli.terminal import note
from mcutool.errors import McutoolError, UsageError

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    # A tensor's name may be in a script that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = app(arguments)
        sys.stdout.flush()
    except CycloptsError as error:
        note(f"error: {error}\nAdd --help to see what is expected.")
        return UsageError.exit_status
    except McutoolError as error:
        note(f"error: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # A pager has gone. Python would try to flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return int(status or 0)
