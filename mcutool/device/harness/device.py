"""A model that runs at the far end of a link."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.device.harness.debugger import Debugger
from mcutool.device.harness.link import Link
from mcutool.device.harness.protocol import (
    LOCATION,
    PART,
    READ_BYTES,
    STORE_BYTES,
    WORD,
    WRITE_BYTES,
    Command,
)
from mcutool.device.harness.session import Build, Session
from mcutool.device.toolchain import Firmware, OwnFirmware
from mcutool.support.errors import BoardError, InferenceError, InputError

_FASTEST_CLOCK_HZ = 10**9
"""Assumed of a counter whose clock is not known."""


class ModelStatusError(InferenceError):
    """The model's invoke function returned something other than 0."""

    def __init__(self, status: int, where: str) -> None:
        super().__init__(
            f"The model stopped with status {status} on {where}.",
            "Run the same input with --on sim to see which layer refuses it.",
        )
        self.status = status


@dataclass(frozen=True)
class Inference:
    outputs: tuple[bytes, ...]
    cycles: int | None
    """As the core counted them. None where it has no counter, or the counter may have wrapped."""


class Device:
    """A runner that has shown, by the handshake, that it serves `build`. Its model starts reset."""

    def __init__(
        self, link: Link, build: Build, ticks_per_count: float = 1, slowdown: float = 1
    ) -> None:
        """Every reading of the runner's counter is divided by `ticks_per_count`.

        An emulator's clock is at least `slowdown` times as slow as the board's.
        """
        self._slowdown = slowdown
        self._ticks_per_count = ticks_per_count
        self.build = build
        self._session = Session(link, build)
        self._model = build.model
        self.clock_hz = _clock_hz(build)
        self.reset()

    def reset(self) -> None:
        """Clears the state that the model keeps between inferences."""
        self._session.request(Command.RESET)

    def infer(self, inputs: Sequence[bytes]) -> Inference:
        self.write_inputs(inputs)
        cycles = self.invoke()
        return Inference(self._read_outputs(), cycles)

    def debug(self, inputs: Sequence[bytes]) -> Debugger:
        """Starts an inference that halts at breakpoints. `finish` must follow."""
        self.write_inputs(inputs)
        return Debugger(self._session)

    def finish(self) -> Inference:
        """Runs the rest of the inference that `debug` started."""
        self._run(Command.FINISH)
        return Inference(self._read_outputs(), None)

    def stack_use(self) -> int | None:
        """The most bytes of stack in use since the last call, if the firmware paints its stack."""
        reply = self._session.request(Command.STACK)
        return int.from_bytes(reply, "little") if reply else None

    def save_checkpoint(self) -> bytes:
        """For a model in training. After a restart, the device goes on from here."""
        index = len(self._model.output_bytes)
        checkpoint = self._read_output(index, self._model.served_state_bytes)
        self._session.set_baseline(self._restoring(checkpoint))
        return checkpoint

    def restore_checkpoint(self, checkpoint: bytes) -> None:
        """The runner has no room for a second copy to check, so the caller must validate it."""
        writes = self._restoring(checkpoint)
        self._session.set_baseline(writes)
        for request in writes:
            self._session.request(*request)
            self._session.clear_history()

    def load_weights(self, blob: bytes) -> None:
        """Sends a blob to the firmware's slot, and has the model switch to it."""
        name, starts = self._session.name, range(0, len(blob), STORE_BYTES)
        parts = [
            (Command.STORE, PART.pack(len(blob), n) + blob[n : n + STORE_BYTES]) for n in starts
        ]
        self._session.set_baseline(())
        if not all(any(self._session.request(*part)) for part in parts):
            raise BoardError(
                f"The firmware of {name} has no slot for {len(blob):,} more bytes of weights.",
                "Use a board with that much RAM to spare, or an nRF with that much flash. "
                "In firmware of your own, set the `store` function of the runner's port.",
            )
        load = Command.LOAD, WORD.pack(len(blob))
        if status := self._session.request(*load)[0]:
            raise BoardError(
                f"The model on {name} refused its new weights with status {status}.",
                "Check that the slot keeps what is stored in it, and is aligned to 16 bytes.",
            )
        self._session.set_baseline([*parts, load])

    def write_inputs(self, inputs: Sequence[bytes]) -> None:
        sizes = tuple(map(len, inputs))
        if sizes != self._model.input_bytes:
            raise InputError(
                f"The model takes inputs of {list(self._model.input_bytes)} bytes, "
                f"not of {list(sizes)}.",
                "Give one buffer for each input, in the model's own type and shape.",
            )
        if not self._model.has_state:
            self._session.clear_history()
        for index, data in enumerate(inputs):
            for request in _writes(index, data):
                self._session.request(*request)

    def invoke(self) -> int | None:
        """Runs the model on the inputs that were written, and returns `Inference.cycles`."""
        start = time.monotonic()
        counts = self._run(Command.INVOKE)
        wrap_seconds = self._slowdown * 2**32 / (self.clock_hz or _FASTEST_CLOCK_HZ)
        may_have_wrapped = time.monotonic() - start >= wrap_seconds
        return counts[0] if counts and not may_have_wrapped else None

    def time_steps(self, inputs: Sequence[bytes], step_count: int) -> list[int]:
        """The cycles of each step in the first inference after a reset. It needs a counter.

        The runner times only a few steps at once, so this repeats that inference for the rest.
        """
        cycles: list[int] = []
        while len(cycles) < step_count:
            self.reset()
            self.write_inputs(inputs)
            cycles += self._run(Command.TIME_STEPS, WORD.pack(len(cycles)))
        return cycles[:step_count]

    def _restoring(self, checkpoint: bytes) -> list[tuple[Command, bytes]]:
        return _writes(len(self._model.input_bytes), checkpoint)

    def _run(self, command: Command, body: bytes = b"") -> list[int]:
        """Asks for an inference, and returns the counts that follow its status."""
        reply = self._session.request(command, body)
        if reply[0] != 0:
            raise ModelStatusError(reply[0], self._session.name)
        return [round(ticks / self._ticks_per_count) for (ticks,) in WORD.iter_unpack(reply[1:])]

    def _read_outputs(self) -> tuple[bytes, ...]:
        return tuple(self._read_output(*output) for output in enumerate(self._model.output_bytes))

    def _read_output(self, index: int, size: int) -> bytes:
        pieces = []
        for offset in range(0, size, READ_BYTES):
            body = LOCATION.pack(index, offset) + bytes([min(READ_BYTES, size - offset)])
            pieces.append(self._session.request(Command.READ, body))
        return b"".join(pieces)


def _writes(index: int, data: bytes) -> list[tuple[Command, bytes]]:
    return [
        (Command.WRITE, LOCATION.pack(index, offset) + data[offset : offset + WRITE_BYTES])
        for offset in range(0, len(data), WRITE_BYTES)
    ]


def _clock_hz(build: Build) -> int | None:
    if isinstance(build, Firmware):
        return build.board.clock_hz or None
    return build.clock_hz if isinstance(build, OwnFirmware) else None
