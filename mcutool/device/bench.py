"""The boards of one pytest run, lent to one test at a time."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from filelock import FileLock, Timeout

from mcutool.device.board_under_test import BoardUnderTest, Builds
from mcutool.device.flashing import choose_probe, find_probes
from mcutool.device.harness import find_ports
from mcutool.device.target import Target
from mcutool.device.toolchain.workspace import cache_folder
from mcutool.options.device import DeviceOptions
from mcutool.support.errors import BoardError, UsageError
from mcutool.targets.selection import board_or_target

_WAIT_SECONDS = 0.2


@dataclass(frozen=True)
class Bench:
    board: str | None
    target: str | None
    probes: tuple[str, ...]
    """Their ids. With none, tests run on the emulator."""
    is_fallback: bool = False
    _builds: Builds = field(default_factory=dict, init=False)

    @classmethod
    def choose(
        cls, board: str | None, target: str | None, on: str | None, wanted: Sequence[str]
    ) -> "Bench":
        if on not in (None, "board", "emulator"):
            raise UsageError(
                f"The board fixture cannot run on {on!r}.", "Choose board or emulator."
            )
        loaded = board_or_target(board, target)
        if on == "emulator":
            Target.of("emulator", board, {"target": target})  # Refuses one that has none.
            return cls(board, target, ())
        kit_ports = set(find_ports(loaded))
        if not (on or wanted or kit_ports or (loaded.has_mailbox and not loaded.emulator)):
            return cls(board, target, (), is_fallback=True)
        if loaded.has_drive:
            raise UsageError(
                f"The board fixture flashes only through a probe, and {loaded.name} has a drive.",
                "Use --mcutool-on emulator, or a debug probe and --mcutool-target rp2040.",
            )
        if loaded.programming is None:
            raise UsageError(
                f"The board fixture cannot flash {loaded.name}, which has no [programming] table.",
                "Add one to its board.toml, or use --mcutool-on emulator.",
            )
        probes = (
            [choose_probe(loaded, each) for each in wanted]
            or [probe for probe in find_probes() if kit_ports.intersection(probe.ports)]
            or [choose_probe(loaded, None)]
        )
        return cls(board, target, tuple(dict.fromkeys(probe.id for probe in probes)))

    def fields(self) -> tuple[str | None, str | None, tuple[str, ...], bool]:
        """What another process needs to make the same bench."""
        return self.board, self.target, self.probes, self.is_fallback

    def __str__(self) -> str:
        name = board_or_target(self.board, self.target).name
        if self.probes:
            return f"the {name} board on probe {' or '.join(self.probes)}"
        reason = ", because no board is attached" if self.is_fallback else ""
        return f"the emulated {name} (not hardware){reason}"

    @contextlib.contextmanager
    def lend(self) -> Iterator[BoardUnderTest]:
        with contextlib.ExitStack() as held:
            probe = held.enter_context(_any_free(self.probes)) if self.probes else None
            device = DeviceOptions(target=self.target, probe=probe)
            target = Target.of("board" if probe else "emulator", self.board, device)
            yield BoardUnderTest(target, self._builds, held.enter_context(contextlib.ExitStack()))


@contextlib.contextmanager
def _any_free(probes: Sequence[str]) -> Iterator[str]:
    """Waits for a probe, and holds it against this user's other test processes.

    The wait needs no limit: a lock is held for one test only, and ends with its process.
    """
    folder = cache_folder() / "probes"
    locks = {probe: FileLock(folder / f"{quote(probe, safe='')}.lock") for probe in probes}
    while True:
        for probe, lock in locks.items():
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                continue
            except OSError as error:
                raise BoardError(
                    f"The probes' locks cannot be kept in {folder}: {error.strerror}.",
                    "Make that folder writable.",
                ) from error
            with held:
                yield probe
            return
        time.sleep(_WAIT_SECONDS)
