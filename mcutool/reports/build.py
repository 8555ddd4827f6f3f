"""What was generated, built or flashed, and the memory that it takes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from mcutool.backend.plan import Plan
from mcutool.backend.schedule.slices import longest_call
from mcutool.codegen.library import Bundle, Library
from mcutool.ir.graph import Origin
from mcutool.reports.dependence import WeightDependence, dependence_of
from mcutool.reports.training_cost import TrainingCost
from mcutool.support.documents import json_document
from mcutool.targets.cpu import Cpu

if TYPE_CHECKING:  # The toolchain takes long to import, and generating needs none.
    from mcutool.device.toolchain import Firmware

_REPORT_FORMAT = 1


@dataclass(frozen=True)
class BuildReport:
    """What report.json holds. RAM and flash include the test runner."""

    model: str
    board: str
    compiler: str
    build_id: str
    arena_bytes: int
    arena_lower_bound: int
    peak_layers: tuple[Origin, ...]
    """Both as in `Generated`."""
    state_bytes: int
    static_bytes: int
    """All other variables: the model's handle, the arena's guards, and any external buffers."""
    stack_bytes: int
    """An upper bound for the whole firmware, exceptions included. The image reserves just this."""
    inference_stack_bytes: int | None
    """An upper bound for the invoke function alone. None if the code shows no bound;
    `stack_bytes` is then the board's allowance."""
    ram_bytes: int
    """The sum of arena, state, statics and stack."""
    board_ram_bytes: int
    constant_bytes: int
    flash_bytes: int
    board_flash_bytes: int
    """Less any application offset."""
    training: TrainingCost | None = None
    is_arena_in_slower_ram: bool = False
    """Whether the board's fastest RAM has no room for it."""
    image_file: str = "firmware.hex"
    """The form of the image that the board is given."""
    dependence: WeightDependence | None = None
    """If its flash or its time would be much more with other weights."""
    longest_slice_cycles: int | None = None
    """By the planner's estimate."""

    def to_json(self) -> str:
        return json_document(_REPORT_FORMAT, asdict(self))


@dataclass(frozen=True)
class GeneratedModel:
    """One of the models in a generated folder."""

    name: str
    """The prefix of its C API, and the stem of its header."""
    arena_bytes: int
    """The part of the arena that it uses."""
    state_bytes: int
    constant_bytes: int
    training: TrainingCost | None = None
    """The share of those that is for training."""
    keeps_state: bool = False
    """Whether an inference depends on those before it, back to the last reset."""
    dependence: WeightDependence | None = None
    longest_slice_cycles: int | None = None
    """Both as in `BuildReport`."""
    weights_bytes: int = 0
    """The size of its blob, if it is updatable."""


@dataclass(frozen=True)
class Generated:
    """What `generate` wrote. The arena is the largest model's; state and constants are totals."""

    name: str
    """The stem of the C file. For one model, it is also the prefix of the C API."""
    cpu: str
    files: tuple[str, ...]
    """Relative to the output folder."""
    arena_bytes: int
    state_bytes: int
    constant_bytes: int
    arena_lower_bound: int
    """The most bytes that this plan has in use at once. No placement of it can take fewer."""
    peak_layers: tuple[Origin, ...]
    """The layers that run then. None do where the inputs or outputs alone set the peak."""
    models: tuple[GeneratedModel, ...]
    user_functions: tuple[str, ...]
    """The C functions that your project must define."""


@dataclass(frozen=True)
class Packed:
    """A blob of weights that `pack` wrote."""

    model: str
    library: str
    layout_id: str
    weights_bytes: int


@dataclass(frozen=True)
class Flashed:
    """An image that was written, checked and started."""

    board: str
    chip: str
    """As pyOCD names it. It may be a larger one than the board's."""
    probe: str
    """Its id. Empty if the image went to a drive."""
    ports: tuple[str, ...]
    """The serial ports of the probe or the chip. None for a chip with a mailbox."""
    build_id: str
    address: int
    flash_bytes: int
    recovered: bool
    """Whether the chip was found locked, and so was erased whole."""
    drive: str | None = None
    """The folder that a UF2 file was copied to."""
    has_mailbox: bool = False
    """Whether the runner answers through the probe, on the clock that reset gives the chip."""
    clock_hz: int | None = None
    """With a mailbox it is timed against this computer, and None if the core has no counter."""


def describe_build(
    name: str, plan: Plan, library: Library, firmware: "Firmware", cost: TrainingCost | None
) -> BuildReport:
    return BuildReport(
        model=name,
        board=firmware.board.name,
        compiler=firmware.compiler,
        build_id=firmware.build_id,
        arena_bytes=library.arena_bytes,
        arena_lower_bound=plan.lower_bound,
        peak_layers=plan.peak_layers,
        state_bytes=plan.state_bytes,
        static_bytes=firmware.ram_bytes - firmware.stack_bytes - plan.ram_bytes,
        stack_bytes=firmware.stack_bytes,
        inference_stack_bytes=firmware.inference_stack_bytes,
        ram_bytes=firmware.ram_bytes,
        board_ram_bytes=firmware.board.total_ram_bytes,
        constant_bytes=library.constant_bytes,
        flash_bytes=firmware.flash_bytes,
        board_flash_bytes=firmware.board.image_room,
        training=cost,
        is_arena_in_slower_ram=firmware.footprint.arena_region(firmware.board)
        != firmware.board.ram,
        image_file="firmware.uf2" if firmware.board.has_drive else "firmware.hex",
        dependence=None if cost else dependence_of(plan),
        longest_slice_cycles=_longest_slice(plan),
    )


def _longest_slice(plan: Plan) -> int | None:
    if plan.derivation is None or not plan.derivation.settings.max_slice:
        return None
    return longest_call(plan.program, plan.derivation.cpu)[0]


def describe_bundle(
    bundle: Bundle,
    plans: Sequence[Plan],
    core: Cpu,
    files: tuple[str, ...],
    costs: Sequence[TrainingCost | None],
) -> Generated:
    largest = max(plans, key=lambda plan: plan.arena_bytes)
    parts = tuple(
        GeneratedModel(
            each.name,
            each.arena_bytes,
            plan.state_bytes,
            each.constant_bytes,
            cost,
            keeps_state=bool(plan.recurrent_state),
            dependence=None if cost else dependence_of(plan),
            longest_slice_cycles=_longest_slice(plan),
            weights_bytes=len(each.blob),
        )
        for each, plan, cost in zip(bundle.libraries, plans, costs, strict=True)
    )
    return Generated(
        bundle.name,
        core.name,
        files,
        bundle.arena_bytes,
        sum(part.state_bytes for part in parts),
        sum(part.constant_bytes for part in parts),
        largest.lower_bound,
        largest.peak_layers,
        parts,
        tuple(sorted({f.symbol for each in bundle.libraries for f in each.user_functions})),
    )
