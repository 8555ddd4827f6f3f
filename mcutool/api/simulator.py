"""The simulator, with observers."""

from collections.abc import Callable
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.device.runtime import one_sample
from mcutool.frontend.model import Model, graph_of
from mcutool.ir.graph import Array, Origin
from mcutool.ir.graph.info import TensorInfo, tensor_info
from mcutool.ir.program import Boundary
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.sim.executor import Executor
from mcutool.support.outputs import StrPath
from mcutool.targets.cpu import find_cpu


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


def simulator_of(plan: Plan) -> Simulator:
    """The constructor is public and plans are not, so this goes round it."""
    simulator = Simulator.__new__(Simulator)
    simulator._executor = Executor(plan)
    return simulator
