"""Keeps compilers and emulators from outliving the command that started them."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

# Its input ends when mcutool closes it, or dies in any way. It then kills its whole group.
_GUARD = ("/bin/sh", "-c", "read line; kill -s KILL 0")


@contextlib.contextmanager
def process_group() -> Iterator[int | None]:
    """A `process_group` for `subprocess`. Its members and their children end with the context.

    Windows has no such groups, so there it is None, and callers end the programs that they start.
    """
    if os.name != "posix":
        yield None
        return
    with subprocess.Popen(
        _GUARD,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as guard:
        try:
            yield guard.pid
        finally:
            guard.communicate(b"\n")  # A fork of this process may be holding the pipe open.
