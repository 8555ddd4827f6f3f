"""A session with a runner: checks its identity, recovers from restarts and locates faults."""

import logging
from collections.abc import Sequence

from mcutool.device.harness.faults import FaultError
from mcutool.device.harness.link import Link, SessionLostError
from mcutool.device.harness.protocol import GREETING, VERSION, Command
from mcutool.device.toolchain import Firmware, HostProgram, OwnFirmware
from mcutool.support.errors import BoardError

Build = Firmware | HostProgram | OwnFirmware

MOST_RESTARTS = 3
"""During one request."""
MOST_REPLAYED = 100_000
"""Requests since a reset. This bounds the memory that a replay needs, and its time."""

_REFLASH = (
    "Flash it again, for this model and these options. If the firmware is your own, run "
    "`mcutool generate --runner` with those options and rebuild it."
)

_log = logging.getLogger("mcutool")


class Session:
    """Logs the requests that made the model's state, and replays them after a restart."""

    def __init__(self, link: Link, build: Build) -> None:
        self.name = link.name
        self._link = link
        self._build = build
        self._history: list[tuple[Command, bytes]] = []
        self._baseline: Sequence[tuple[Command, bytes]] = ()
        self._is_synchronised = True
        self._handshake()

    def request(self, command: Command, body: bytes = b"") -> bytes:
        """As `Link.request`, and the reply is what it would have been with no restart."""
        try:
            return self._request_with_recovery(command, body)
        except FaultError as fault:
            if command in (Command.CHECK, Command.FINISH):
                raise self._in_layer(fault) from None
            if command in (Command.INVOKE, Command.TIME_STEPS) and self._build.model.step_layers:
                raise self._locate(fault) from None
            raise

    def clear_history(self) -> None:
        """For when no request so far affects what follows."""
        self._history.clear()

    def set_baseline(self, baseline: Sequence[tuple[Command, bytes]]) -> None:
        """Starts every replay with these requests, which restore the model's present state.

        This is for trained or loaded weights. A reset leaves them as they are, so a replay from
        only a reset would lose steps after a restart, and repeat them after any other failure.
        """
        self.clear_history()
        self._baseline = baseline

    def _request_with_recovery(self, command: Command, body: bytes) -> bytes:
        if command == Command.RESET and not self._baseline:
            self.clear_history()
        for _ in range(MOST_RESTARTS):
            try:
                return self._attempt(command, body)
            except SessionLostError:
                _log.warning(f"Catching up from a reset, because {self.name} restarted.")
        return self._attempt(command, body)

    def _attempt(self, command: Command, body: bytes) -> bytes:
        if not self._is_synchronised:
            self._replay()
        self._is_synchronised = False  # Any failure leaves it unknown what was executed.
        reply = self._link.request(command, body)
        self._is_synchronised = True
        if command not in (Command.READ, Command.PEEK) and not self._is_history_full:
            self._history.append((command, body))
        return reply

    @property
    def _is_history_full(self) -> bool:
        return len(self._history) >= MOST_REPLAYED

    def _replay(self) -> None:
        if self._is_history_full:
            raise BoardError(
                f"The model's state on {self.name} was lost, and the run is too long to repeat.",
                "Check its power and any watchdog, and run again.",
            )
        self._handshake()  # It may have restarted because something else was flashed.
        self._link.request(Command.RESET)
        for command, body in (*self._baseline, *self._history):
            self._link.request(command, body)

    def _locate(self, fault: FaultError) -> BoardError:
        """Repeats the inference with its steps traced. Address and layer come from that one run."""
        try:
            self._request_with_recovery(Command.TRACE, b"")
        except FaultError as again:
            return self._in_layer(again) if again.step is not None else fault
        except BoardError:
            return fault
        return BoardError(
            f"{fault.cause} It did not happen on a second run, so its layer is not known.",
            "Check the board's power and clock, and any interrupt handlers of your own.",
        )

    def _in_layer(self, fault: FaultError) -> BoardError:
        layers = dict(enumerate(self._build.model.step_layers))
        if fault.step not in layers:
            return fault
        return BoardError(f"{fault.cause} It was in {layers[fault.step]}.", fault.remedy)

    def _handshake(self) -> None:
        greeting = self._link.request(Command.HELLO)
        version = int.from_bytes(greeting[:1], "little")
        if version != VERSION or len(greeting) != GREETING.size:
            raise BoardError(
                f"The firmware of {self.name} speaks protocol {version}, "
                f"and this mcutool {VERSION}.",
                _REFLASH,
            )
        _, source_id, build_id, init_status = GREETING.unpack(greeting)
        if isinstance(self._build, OwnFirmware):
            kind, found, wanted = "made from sources", source_id, self._build.model.source_id
        else:
            kind, found, wanted = "build", build_id, self._build.build_id
        if found.hex() != wanted:
            raise BoardError(
                f"The firmware of {self.name} is stale: it is {kind} {found.hex()}, not {wanted}.",
                _REFLASH,
            )
        if init_status != 0:
            raise BoardError(
                f"The model's init function failed with status {init_status} on {self.name}.",
                "If the code is as mcutool generated it, please report this as a bug.",
            )
