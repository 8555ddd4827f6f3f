"""Shows the records of the logger `mcutool.progress` on standard error."""

import contextlib
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class _Bars(logging.Handler):
    """A bar for each stage."""

    def __init__(self) -> None:
        super().__init__()
        self._stage = ""
        self._bar: Progress | None = None

    def emit(self, record: logging.LogRecord) -> None:
        # Most commands never come here, and this import is slow.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn

        stage, fraction = record.getMessage(), record.__dict__["fraction"]
        if stage != self._stage:
            self.finish()
            self._stage = stage
            self._bar = Progress(
                f"{stage:<12}",
                BarColumn(),
                TaskProgressColumn(),
                console=Console(stderr=True),
                redirect_stdout=False,
            )
            self._bar.add_task(stage, total=1)
            self._bar.start()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=fraction)
        if fraction >= 1:
            self.finish()

    def finish(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    logger, bars = logging.getLogger("mcutool.progress"), _Bars()
    logger.setLevel(logging.INFO)
    logger.addHandler(bars)
    try:
        yield
    finally:
        logger.removeHandler(bars)
        bars.finish()
