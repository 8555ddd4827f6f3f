"""Where a model is to run, and how to get it there."""

from dataclasses import dataclass
from typing import Any

from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.ir.graph import Graph
from mcutool.options.checks import require_choice
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath
from mcutool.targets.board import Board, board_names
from mcutool.targets.cpu import GENERIC, Cpu, find_cpu
from mcutool.targets.selection import optional_board


@dataclass(frozen=True)
class Target:
    on: Where
    board: Board | None
    cpu: Cpu | None = None
    """In place of a board, for firmware of the user's own."""
    baud: int | None = None
    port: str | None = None
    probe: str | None = None
    flash: bool = True
    recover: bool = False
    cc: str | None = None
    overwrite_bootloader: bool = False
    slot_bytes: int = 0
    """The size of the largest blob of weights that will be sent to the firmware."""

    @classmethod
    def of(
        cls,
        on: Where,
        board: StrPath | None,
        device: DeviceOptions,
        cpu: str | None = None,
        baud: int | None = None,
    ) -> "Target":
        """Checks that the options agree."""
        options: dict[str, Any] = dict(device)
        loaded = optional_board(board, options.pop("target", None))
        target = cls(on, loaded, None if cpu is None else find_cpu(cpu), baud, **options)
        port, probe, flash = target.port, target.probe, target.flash
        require_choice("on", on, Where)
        if cpu is not None and (loaded or port is None or flash or probe is not None):
            raise UsageError(
                "--cpu is for firmware of your own, which mcutool neither finds nor flashes.",
                "Give it with --port and --no-flash, and without --board, --target or --probe.",
            )
        if loaded and loaded.has_mailbox and (port is not None or baud is not None):
            raise UsageError(
                f"The {loaded.name} is reached through its debug probe, not a serial port.",
                "Leave out --port and --baud. --probe chooses among several probes.",
            )
        if baud is not None and (baud <= 0 or flash or on != "board"):
            raise UsageError(
                "--baud is the rate of firmware that a board already holds.",
                "Give a positive rate with --no-flash. For a built image, change the board.toml.",
            )
        if on in ("emulator", "board") and loaded is None and cpu is None:
            raise UsageError(
                f"Running on the {on} needs to know which board.",
                f"Add --board, with one of {', '.join(board_names())}, or --target.",
            )
        for noun, given in (("port", port), ("probe", probe)):
            if given is not None and on != "board":
                raise UsageError(
                    f"A {noun} is of no use with --on {on}.", "Leave out one of the two."
                )
        if not flash and (target.recover or target.overwrite_bootloader):
            option = "--recover" if target.recover else "--overwrite-bootloader"
            raise UsageError(f"{option} is of no use with --no-flash.", "Leave out one of the two.")
        if on == "board" and loaded and loaded.has_mailbox and not loaded.programming:
            raise UsageError(
                f"The board.toml of {loaded.name} does not tell a probe which chip it has.",
                "Add a [programming] table, or use --on emulator.",
            )
        if on == "emulator" and device.get("target"):
            raise UsageError(
                "A chip that --target names has no emulator.",
                "Use --on board, host or sim, or a board from `mcutool boards` with the same core.",
            )
        if on == "emulator" and loaded and not loaded.emulator:
            raise UsageError(
                f"The board {loaded.name} has no emulator.",
                "Use --on board, host or sim, or add a [qemu] or [renode] table to its board.toml.",
            )
        return target

    @property
    def name(self) -> str:
        """Of the board, or else of the CPU."""
        return (self.board or self.cpu or GENERIC).name

    @property
    def is_through_probe(self) -> bool:
        """Whether a chip answers through its mailbox, on the clock that reset gives it."""
        return self.on == "board" and self.board is not None and self.board.has_mailbox

    def planned_for(self) -> tuple[Cpu, Board | None]:
        """The core that runs the model, and the board that it must fit."""
        if self.board is None or self.on == "host":
            return self.cpu or GENERIC, None
        return self.board.cpu, self.board

    def compile(self, graph: Graph, settings: Settings) -> Plan:
        return plan_to_fit(graph, *self.planned_for(), settings).accept()
