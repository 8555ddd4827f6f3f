"""pyOCD sessions that take no settings from their surroundings and fail with mcutool's errors."""

import contextlib
from collections.abc import Iterator

from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.probe.aggregator import DebugProbeAggregator
from pyocd.probe.debug_probe import DebugProbe
from pyocd.utility.sequencer import CallSequence

from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.pyocd_targets import isolated_session

FAILURES = (exceptions.Error, OSError)
"""What pyOCD raises when hardware fails. Some errors of libusb pass through it unchanged."""


class LockedError(BoardError):
    """The debug port answers, but shows no core."""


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
    with searching(), contextlib.closing(isolated_session(None)):
        return list(DebugProbeAggregator.get_all_connected_probes())


def new_session(
    probe_id: str, target: str, may_run_unlock_sequence: bool = False, **options: object
) -> Session:
    """A session that is not yet open. Unless told otherwise, it can erase only sectors."""
    if not may_run_unlock_sequence:  # A pack's may erase the chip, whatever `auto_unlock` says.
        options["pack.debug_sequences.disabled_sequences"] = ["DebugDeviceUnlock"]
    probe = next((each for each in connected_probes() if each.unique_id == probe_id), None)
    if probe is None:
        raise BoardError(f"The probe {probe_id} has gone.", "Plug it in, and try again.")
    try:
        session = isolated_session(probe, target_override=target, **options)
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
    except (KeyError, exceptions.DebugError) as error:
        # A KeyError is how pyOCD's routines for a chip miss its core or an access port.
        if not isinstance(error, KeyError) and (session.target.cores or not session.target.aps):
            raise
        raise LockedError(
            f"The chip is locked, or is no {session.target.part_number}. Nothing was changed.",
            "Check --board or --target, and --probe. If they are right, add --recover to erase "
            "everything on a locked chip, including any bootloader, keys and settings.",
        ) from error
