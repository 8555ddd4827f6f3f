"""Chooses between the simulator and compiled C, for a caller who wants only the outputs."""

import logging
from dataclasses import replace

from mcutool.backend.compiler import compile_graph
from mcutool.backend.plan import Plan
from mcutool.device.runtime import Outputs, run_samples
from mcutool.device.target import Target
from mcutool.ir.graph import Graph
from mcutool.ir.program import Boundary, Program, Stream
from mcutool.options.device import Where
from mcutool.options.settings import Settings
from mcutool.samples.collection import Samples
from mcutool.support.errors import BoardError, InferenceError, ToolchainError
from mcutool.targets.cpu import GENERIC

LEAST_SAMPLES = 200
"""Fewer are always simulated, so that trying a model out never needs a compiler."""
_COMPILING_SECONDS = 1.0
_SIMULATED_SECONDS_PER_CALL = 2e-4
_SIMULATED_SECONDS_PER_CYCLE = 5e-10
_EXACT_ON_FLOATS = frozenset(
    {"QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "PAD"}
)

_log = logging.getLogger("mcutool")


def run_quickest(
    graph: Graph, settings: Settings, target: Target, plan: Plan, samples: Samples
) -> tuple[Outputs, Where]:
    """The outputs, and where they were made. `target` is the simulator, and `plan` is for it.

    Integers are the same in either place. Floats may differ in their last bits.
    """
    if _is_long(plan, len(samples)) and _may_compile(plan.program):
        portable = plan
        if target.planned_for()[0] is not GENERIC:
            portable = compile_graph(graph, GENERIC, replace(settings, ram_budget=None))
        try:
            return run_samples(Target("host", None), portable, samples), "host"
        except InferenceError:
            pass  # The simulator stops too, and names the layer.
        except (ToolchainError, BoardError) as error:
            _log.warning(f"Using the simulator, which is slower than compiled C. {error.cause}")
    return run_samples(target, plan, samples), "sim"


def _is_long(plan: Plan, samples: int) -> bool:
    tasks = plan.program.tasks
    calls = sum(len(list(task.calls())) if isinstance(task, Stream) else 1 for task in tasks)
    each = (
        calls * _SIMULATED_SECONDS_PER_CALL + plan.estimated_cycles * _SIMULATED_SECONDS_PER_CYCLE
    )
    return samples >= LEAST_SAMPLES and samples * each > _COMPILING_SECONDS


def _may_compile(program: Program) -> bool:
    """Users' own C runs only where they ask for it."""
    return not program.user_functions and not _rounds_inexact_floats(program)


def _rounds_inexact_floats(program: Program) -> bool:
    """Whether an integer is made from a float whose last bits C and NumPy may not agree on."""
    exact = set(program.input_tensors)
    for item in program.body:
        if isinstance(item, Boundary) and item.is_end:
            layer = item.layer
            floats = [t for t in layer.operands if t.dtype.is_float and not t.is_constant]
            if layer.operator in _EXACT_ON_FLOATS and exact.issuperset(floats):
                exact.update(layer.outputs)
            elif floats and not all(tensor.dtype.is_float for tensor in layer.outputs):
                return True
    return False
