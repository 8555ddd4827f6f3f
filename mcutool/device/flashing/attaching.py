"""Reaches the runner of a chip with a mailbox through its probe, and never halts it."""

import contextlib
from collections.abc import Iterator

from pyocd.core import exceptions
from pyocd.coresight.coresight_target import CoreSightTarget

from mcutool.device.flashing.session import FAILURES, new_session, opened, reason
from mcutool.device.harness import Device, Timeouts
from mcutool.device.harness.link import Link
from mcutool.device.harness.mailbox import MailboxTransport, UnreachableError
from mcutool.device.harness.session import Build
from mcutool.support.errors import BoardError
from mcutool.targets.board import Board


@contextlib.contextmanager
def attach(
    build: Build, board: Board, probe_id: str, timeouts: Timeouts, recover: bool
) -> Iterator[Device]:
    assert board.programming is not None
    session = new_session(
        probe_id,
        board.programming.target,
        may_run_unlock_sequence=recover,
        connect_mode="attach",
        resume_on_disconnect=False,
    )
    with opened(session):
        name = f"the {board.name} on probe {probe_id}"
        mailbox = MailboxTransport(name, _ProbedMemory(name, session.target), board, timeouts)
        device = Device(Link(mailbox, timeouts), build)
        device.clock_hz = mailbox.time_clock()
        yield device


class _ProbedMemory:
    def __init__(self, name: str, target: CoreSightTarget) -> None:
        self._name, self._target = name, target
        self._has_failed = False

    def read(self, address: int, size: int) -> bytes:
        with self._accessing():
            return bytes(self._target.read_memory_block8(address, size))

    def write(self, address: int, data: bytes) -> None:
        """pyOCD may hold it back until the next read, which saves a round trip on USB."""
        with self._accessing():
            self._target.write_memory_block8(address, data)

    @contextlib.contextmanager
    def _accessing(self) -> Iterator[None]:
        try:
            if self._has_failed:
                self._reconnect()
            yield
        except exceptions.DebugError as error:
            self._has_failed = True
            raise UnreachableError(reason(error)) from error
        except FAILURES as error:
            raise BoardError(
                f"The connection to {self._name} was lost: {reason(error)}.",
                "Check the probe's cable, and that no other debugger is using it.",
            ) from error

    def _reconnect(self) -> None:
        """A dip in power resets the debug port, and the registers that pyOCD has copies of."""
        self._target.session.notify(self._target.Event.PRE_RESET, self._target)
        self._target.dp.connect()
        self._has_failed = False
