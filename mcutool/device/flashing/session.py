"""pyOCD sessions that take no settings from their surroundings and fail with mcutool's errors."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.probe.aggregator import DebugProbeAggregator
from pyocd.probe.debug_probe import DebugProbe
from pyocd.utility.sequencer import CallSequence

from mcutool.support.errors import BoardError, UsageError

FAILURES = (exceptions.Error, OSError)
"""What pyOCD raises when hardware fails. Some errors of libusb pass through it unchanged."""

# pyOCD logs failures that it also raises, and warns of much that mcutool does on purpose.
logging.getLogger("pyocd").addHandler(logging.NullHandler())


class _WithoutSvd:
    """A session delegate. Parsing the chip's register descriptions takes long and is of no use."""

    def will_init_target(self, target: object, init_sequence: CallSequence) -> None:
        if init_sequence.has_task("load_svd"):
            init_sequence.remove_task("load_svd")


@contextlib.contextmanager
def searching() -> Iterator[None]:
    """Around all that asks a probe about itself, which may open it."""
    try:
        yield
    except FAILURES as error:
        raise BoardError(
            f"The search for debug probes failed: {reason(error)}.",
            "Plug the board in again. `mcutool doctor` says what to install or permit.",
        ) from error


def connected_probes() -> list[DebugProbe]:
    # A scan takes its options from the newest live session. With none, it reads pyocd.yaml.
    with searching(), contextlib.closing(_isolated_session(None)):
        return list(DebugProbeAggregator.get_all_connected_probes())


def new_session(probe_id: str, target: str, **options: object) -> Session:
    """A session that is not yet open. Unless `options` say so, it can erase only sectors."""
    probe = next((each for each in connected_probes() if each.unique_id == probe_id), None)
    if probe is None:
        raise BoardError(f"The probe {probe_id} has gone.", "Plug it in, and try again.")
    try:
        session = _isolated_session(probe, target_override=target, **options)
    except exceptions.TargetSupportError as error:
        raise UsageError(
            f"pyOCD has no target called {target!r}.",
            f"Put a name from `pyocd list --targets` in board.toml, or run `pyocd pack install "
            f"{target}`.",
        ) from error
    except FAILURES as error:  # A session opens an ST-Link at once, to ask which board it is on.
        raise BoardError(
            f"The probe {probe_id} cannot be opened: {reason(error)}.",
            "Close any other debugger that has it, and update its firmware if that is old. "
            "`mcutool doctor` says what to install or permit.",
        ) from error
    session.delegate = _WithoutSvd()
    return session


@contextlib.contextmanager
def opened(session: Session) -> Iterator[None]:
    try:
        with contextlib.closing(session):
            _open(session)
            yield
    except FAILURES as error:
        raise BoardError(
            f"The probe {session.probe.unique_id} cannot reach the chip: {reason(error)}.",
            "Check the board's power and cable, and close any other debugger that has the probe.",
        ) from error


def reason(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__


def _open(session: Session) -> None:
    try:
        session.open()
    except KeyError as error:  # How pyOCD's routines for a chip miss its core or an access port.
        raise BoardError(
            f"The chip is locked, or is no {session.target.part_number}.",
            "Check --board and --probe. If they are right, --recover erases all of a locked chip.",
        ) from error


def _isolated_session(probe: DebugProbe | None, **options: object) -> Session:
    defaults = {
        "no_config": True,
        "user_script": os.devnull,  # `no_config` does not cover pyocd_user.py.
        "project_dir": str(Path.cwd()),  # A session changes to this folder.
        "auto_unlock": False,
        "chip_erase": "sector",
        "jlink.power": False,  # Otherwise each session switches a supply pin on and off.
    }
    return Session(probe, options=defaults | options)
