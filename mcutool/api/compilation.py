"""A model with its kernels chosen and its memory planned, and the simulator that runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from mcutool.api.generating import by_name, write_library
from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.codegen.projects import Format
from mcutool.codegen.provenance import Provenance, provenance_of
from mcutool.device.runtime import one_sample
from mcutool.frontend.model import Model, as_model, graph_of, settings_to_record
from mcutool.ir.graph import Array, Origin
from mcutool.ir.graph.info import TensorInfo, tensor_info
from mcutool.ir.program import Boundary
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.build import Generated
from mcutool.sim.executor import Executor
from mcutool.support.outputs import StrPath
from mcutool.targets.cpu import Cpu, find_cpu
from mcutool.targets.selection import cpu_or_board


@dataclass(frozen=True)
class Observation:
    """A layer's inputs just before it runs, or its outputs just after."""

    layers: tuple[Origin, ...]
    """The model's own layers that this stands for: several, where they run as one."""
    tensors: tuple[TensorInfo, ...]
    values: tuple[Array, ...] = field(repr=False)
    """A copy of each tensor's elements."""


Observer = Callable[[Observation], object]


class Simulator:
    """Runs a model in NumPy, on the arena that the C for `cpu` would use."""

    def __init__(
        self, model: Model | StrPath, *, cpu: str = "generic", settings: Settings = DEFAULTS
    ) -> None:
        self._executor = Executor(
            plan_to_fit(graph_of(model, settings), find_cpu(cpu), None, settings).accept()
        )

    def __repr__(self) -> str:
        return f"<Simulator: {self.arena_bytes:,} B of arena>"

    @property
    def arena_bytes(self) -> int:
        return self._executor.plan.arena_bytes

    def reset(self) -> None:
        """Clears recurrent state and variables."""
        self._executor.reset()

    def invoke(
        self, *inputs: ArrayLike, before: Observer | None = None, after: Observer | None = None
    ) -> tuple[Array, ...]:
        """One inference, on an array for each input. Returns an array for each output."""
        executor = self._executor
        sample = one_sample(inputs, executor.plan)

        def observe(boundary: Boundary) -> None:
            if observer := (after if boundary.is_end else before):
                tensors = tuple(tensor_info(port.tensor) for port in boundary.ports)
                values = tuple(map(executor.value_of, boundary.ports))
                observer(Observation(boundary.layer.origins, tensors, values))

        return executor.invoke(sample, observe)


class CompiledModel:
    """A model that is planned for one CPU. Get one from `compile`."""

    def __init__(self, model: Model, core: Cpu, plan: Plan, provenance: Provenance) -> None:
        self.model: str = model.name
        self.cpu: str = core.name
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
        self._model, self._core, self._plan = model, core, plan
        self._provenance = provenance

    def __repr__(self) -> str:
        return (
            f"<CompiledModel {self.model!r} for {self.cpu}: "
            f"{self.arena_bytes:,} B of arena, {self.state_bytes:,} B of state>"
        )

    def simulator(self) -> Simulator:
        """A new simulator of this plan, with a state of its own."""
        simulator = Simulator.__new__(Simulator)  # The constructor is public, and plans are not.
        simulator._executor = Executor(self._plan)
        return simulator

    def generate(
        self,
        output: StrPath,
        *,
        name: str | None = None,
        format: Format = "plain",
        runner: bool = False,
    ) -> Generated:
        """Writes this plan as a C library, as `mcutool.generate` does."""
        (prefix,) = by_name([self._model], name)
        plans, provenance = {prefix: self._plan}, {prefix: self._provenance}
        return write_library(plans, provenance, self._core, output, format, runner)


def compile(
    model: Model | StrPath,
    *,
    cpu: str | None = None,
    board: StrPath | None = None,
    target: str | None = None,
    settings: Settings = DEFAULTS,
) -> CompiledModel:
    """Plans a model for a CPU, or to fit a board. It writes nothing, and needs no C compiler."""
    core, loaded = cpu_or_board(cpu, board, target)
    model = as_model(model, settings)
    settings = settings_to_record(model, settings)
    plan = plan_to_fit(graph_of(model), core, loaded, settings).accept()
    return CompiledModel(model, core, plan, provenance_of(model, loaded or core, settings))
