"""Tells the logger `mcutool.progress` how far long work has come."""

import logging
import time
from collections.abc import Iterator, Sequence

_QUIET_SECONDS = 1.0
"""A loop that ends sooner shows no progress."""

_progress = logging.getLogger("mcutool.progress")


def report_progress(stage: str, fraction: float) -> None:
    _progress.info(stage, extra={"fraction": fraction})


def with_progress(stage: str, indices: Sequence[int]) -> Iterator[int]:
    start = time.monotonic()
    for done, index in enumerate(indices, start=1):
        yield index
        if len(indices) > 1 and time.monotonic() - start >= _QUIET_SECONDS:
            report_progress(stage, done / len(indices))
