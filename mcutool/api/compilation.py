"""A model with its kernels chosen and its memory planned."""

from mcutool.api import building
from mcutool.api.fitting import plan_for_board
from mcutool.api.model import Model, StrPath, as_model, graph_of, tensor_info
from mcutool.api.simulator import Simulator, simulator_of
from mcutool.board import load_board
from mcutool.compiler import compile_graph
from mcutool.cpu import find_cpu
from mcutool.errors import UsageError
from mcutool.plan import Plan
from mcutool.projects import Format
from mcutool.settings import DEFAULTS, Settings


class CompiledModel:
    """A model that is planned for one CPU. Get one from `compile`."""

    def __init__(
        self, model: Model, cpu: str, board: StrPath | None, settings: Settings, plan: Plan
    ) -> None:
        self.model: str = model.name
        self.cpu: str = cpu
        self.inputs = tuple(tensor_info(port.tensor) for port in plan.program.inputs)
        """With the shapes that the settings chose."""
        self.outputs = tuple(tensor_info(port.tensor) for port in plan.program.outputs)
        self.arena_bytes: int = plan.arena_bytes
        self.state_bytes: int = plan.state_bytes
        """What the model keeps between inferences."""
        self.arena_lower_bound: int = plan.lower_bound
        """The most bytes that this plan has in use at once. No placement of it can take fewer."""
        self.peak_layers = plan.peak_layers
        """The layers that run then. None do where the inputs or outputs alone set the peak."""
        self._model, self._board, self._settings, self._plan = model, board, settings, plan

    def __repr__(self) -> str:
        return (
            f"<CompiledModel {self.model!r} for {self.cpu}: "
            f"{self.arena_bytes:,} B of arena, {self.state_bytes:,} B of state>"
        )

    def simulator(self) -> Simulator:
        """A new simulator of this plan, with a state of its own."""
        return simulator_of(self._plan)

    def generate(
        self, output: StrPath, *, name: str | None = None, format: Format = "plain"
    ) -> building.Generated:
        """Writes this plan as a C library, as `mcutool.generate` does."""
        return building.generate(
            self._model,
            output,
            cpu=self.cpu if self._board is None else None,
            board=self._board,
            name=name,
            format=format,
            settings=self._settings,
        )


def compile(
    model: Model | StrPath,
    *,
    cpu: str | None = None,
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
) -> CompiledModel:
    """Plans a model for a CPU, or to fit a board. It writes nothing, and needs no C compiler."""
    if board is not None and cpu is None:
        model, target = as_model(model), load_board(board)
        core, plan = target.cpu, plan_for_board(graph_of(model), target, settings)
    elif cpu is not None and board is None:
        model, core = as_model(model), find_cpu(cpu)
        plan = compile_graph(graph_of(model), core, settings)
    else:
        raise UsageError(
            "A model is compiled for either a CPU or a board.",
            "Give one of --cpu (such as cortex-m4 or generic) and --board (such as nrf52).",
        )
    return CompiledModel(model, core.name, board, settings, plan)
