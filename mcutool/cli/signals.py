"""Has a request to terminate clean up as Ctrl-C does."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import NoReturn

_ENDING = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number  # As a shell reports a signal.


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so. Only the main thread can catch any."""
    is_main = threading.current_thread() is threading.main_thread()
    caught = [each for each in _ENDING if is_main and signal.getsignal(each) is signal.SIG_DFL]
    for each in caught:
        signal.signal(each, _terminate)
    try:
        yield
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)


def _terminate(number: int, frame: object) -> NoReturn:
    raise Terminated(number)
