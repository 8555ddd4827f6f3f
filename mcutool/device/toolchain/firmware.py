"""Builds the image for a board."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from mcutool.backend.fit import Footprint, find_misfit
from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.library import Library
from mcutool.codegen.runner import FIRMWARE_NAME, ServedModel, translation_units
from mcutool.device import image
from mcutool.device.architectures import SUPPORT
from mcutool.device.toolchain import sources
from mcutool.device.toolchain.cross import CrossCompiler, find_cross_compiler
from mcutool.device.toolchain.objects import compile_units
from mcutool.device.toolchain.user_code import gather_user_code
from mcutool.device.toolchain.workspace import CommandError, Workspace, open_workspace
from mcutool.support.errors import ToolchainError
from mcutool.targets.board import Board, Region

ELF, HEX, BIN, MAP = "firmware.elf", "firmware.hex", "firmware.bin", "firmware.map"
UF2 = "firmware.uf2"

_LINKER_OPTIONS = ("--gc-sections", "--nmagic", f"-Map={MAP}")
_AMPLE_BYTES = 256 << 20


@dataclass(frozen=True)
class Firmware:
    board: Board
    files: Mapping[str, bytes] = field(repr=False)
    """The image as .elf, .hex and .bin, its .map, and its sources under src/, runner/ and user/."""
    build_id: str
    """A hash of the sources, flags and compiler version. The running image reports it."""
    compiler: str
    flash_bytes: int
    ram_bytes: int
    """Statics and the reserved stack."""
    stack_bytes: int
    """What is reserved: the bound for the whole image, or the board's allowance if it has none."""
    inference_stack_bytes: int | None
    """The bound for NAME_invoke alone."""
    model: ServedModel
    guarded_arena_bytes: int

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.flash_bytes, self.ram_bytes, arena_bytes=self.guarded_arena_bytes)

    @property
    def elf(self) -> bytes:
        return self.files[ELF]

    @property
    def image(self) -> bytes:
        """What flash holds, from the board's `image_origin`."""
        return self.files[BIN]


@dataclass(frozen=True)
class OwnFirmware:
    """An image that a board already holds. Only its generated sources are known."""

    model: ServedModel
    baud: int
    clock_hz: int | None


def build_firmware(
    library: Library, board: Board, cc: str | None = None, plan: Plan | None = None
) -> Firmware:
    """An image that fits. With the library's `plan`, a refusal names what takes the room."""
    firmware = link_firmware(library, board, cc)
    if misfit := find_misfit(firmware.footprint, board, plan):
        raise misfit
    return firmware


def firmware_for(plan: Plan, board: Board, cc: str | None) -> Firmware:
    return build_firmware(generate_library(plan, FIRMWARE_NAME), board, cc, plan)


def link_firmware(library: Library, board: Board, cc: str | None) -> Firmware:
    """Compiles with the built-in clang, or with the GCC that `cc` names.

    An image that is too large is linked for ample memory, so that it can still be measured.
    """
    user = gather_user_code(library, is_freestanding=True)
    compiler = find_cross_compiler(board, cc)
    compiler = replace(compiler, flags=(*compiler.flags, *user.include_flags))
    settings = (compiler.version, *compiler.flags, *_LINKER_OPTIONS)
    runner = sources.board_runner(board)
    files, model, build_id = sources.bind(library, runner | user.files, settings)
    # Users' C may include any file or hide a header, and nothing tells when an object is stale.
    cacheable = {} if board.own_driver or user.files else runner
    with (
        open_workspace(files) as workspace,
        _explaining_driver_errors(board),
        user.explaining_errors(),
    ):
        command = (*compiler.compile, *compiler.flags)
        objects = compile_units(workspace, command, translation_units(files), cacheable)
        objects, trial = _trial_link(workspace, compiler, objects, board)
        bound = SUPPORT[board.architecture].bound_stack(trial, board, library.name)
        stack_bytes = bound.firmware_bytes if bound else board.stack_bytes
        ram_bytes = image.ram_bytes(trial, board) - board.stack_bytes + stack_bytes
        flash_bytes = len(image.flash_contents(trial, board))
        arena_bytes = len(image.symbol_extent(trial, "guarded"))
        footprint = Footprint(flash_bytes, ram_bytes, arena_bytes=arena_bytes)
        memories = board if footprint.fits(board) else _with_ample_memory(board)
        arena = footprint.arena_region(memories)
        script = sources.linker_script(
            replace(memories, stack_bytes=stack_bytes), None if arena == memories.ram else arena
        )
        files[sources.LINKER_SCRIPT] = script
        workspace.write({sources.LINKER_SCRIPT: script})
        elf = _link(workspace, compiler, objects, sources.LINKER_SCRIPT)
        link_map = workspace.read(MAP)

    elf = image.with_boot_checksum(elf, board)
    flash = image.flash_contents(elf, board)
    if board.has_drive:
        files[UF2] = image.uf2(flash, board)
    return Firmware(
        board=board,
        files={ELF: elf, HEX: image.intel_hex(flash, board), BIN: flash, MAP: link_map, **files},
        build_id=build_id,
        compiler=compiler.version,
        flash_bytes=footprint.flash_bytes,
        ram_bytes=footprint.ram_bytes,
        stack_bytes=stack_bytes,
        inference_stack_bytes=bound.inference_bytes if bound else None,
        model=model,
        guarded_arena_bytes=arena_bytes,
    )


def _with_ample_memory(board: Board) -> Board:
    flash, ram = (Region(each.origin, _AMPLE_BYTES) for each in (board.flash, board.ram))
    return replace(board, flash=flash, ram=ram)


@contextmanager
def _explaining_driver_errors(board: Board) -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        if board.own_driver is None:
            raise
        remedy = (
            f"Check {board.own_driver}. It must define the functions of mcu_chip.h, "
            "and can use no C library."
        )
        raise ToolchainError(error.cause, remedy) from error


def _trial_link(
    workspace: Workspace, compiler: CrossCompiler, objects: list[str], board: Board
) -> tuple[list[str], bytes]:
    """Links for memories that cannot overflow, to learn what the image needs and how big it is."""
    workspace.write({"trial.ld": sources.linker_script(_with_ample_memory(board))})
    try:
        elf = _link(workspace, compiler, objects, "trial.ld", "--emit-relocs")
    except CommandError as error:
        if "undefined" not in error.output:
            raise
        # Few images need the support routines, and clang's take long to build the first time.
        workspace.write({compiler.support_name: compiler.support()})
        objects = [*objects, compiler.support_name]
        elf = _link(workspace, compiler, objects, "trial.ld", "--emit-relocs")
    return objects, elf


def _link(
    workspace: Workspace, compiler: CrossCompiler, objects: Sequence[str], script: str, *extra: str
) -> bytes:
    options = [compiler.linker_prefix + option for option in (*_LINKER_OPTIONS, *extra)]
    workspace.run(*compiler.link, *options, "-T", script, *objects, "-o", ELF)
    return workspace.read(ELF)
