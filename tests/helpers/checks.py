"""Runs a graph in the simulator and in C, and compares results."""

from unittest import mock

import numpy as np

from mcutool.backend.compiler import compile_graph
from mcutool.backend.variants import registry
from mcutool.codegen.generate import generate_library
from mcutool.device.harness import open_emulator, open_host
from mcutool.device.inference import infer_on
from mcutool.device.toolchain import build_firmware, build_host
from mcutool.ops.forms import FLOAT_TOLERANCE
from mcutool.options.settings import DEFAULTS
from mcutool.sim.executor import Executor
from mcutool.targets.board import load_board
from tests.helpers.needs import need_program

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror")
SANITIZED = (
    "-O1",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-DMCU_ASSERT(condition)=((condition) ? (void)0 : __builtin_trap())",
)


def simulate(graph, samples, settings=DEFAULTS):
    executor = Executor(compile_graph(graph, settings=settings))
    return [executor.invoke(sample) for sample in samples]


def run_on_host(graph, samples, settings=DEFAULTS):
    """The plain kernels, with assertions, sanitizers and strict warnings.

    Variants would hide them. Those in portable C meet the sanitizers in tests/backend/variants.
    """
    with mock.patch.object(registry, "variants_for", return_value=()):
        plan = compile_graph(graph, settings=settings)
    program = build_host(generate_library(plan, "model"), need_program("gcc"), STRICT + SANITIZED)
    with open_host(program) as device:
        return [infer_on(device, plan, sample).outputs for sample in samples]


def run_on_emulator(graph, samples, settings=DEFAULTS, cc=None):
    """The tuned C, on an emulated Cortex-M4."""
    board = load_board("nrf52840")
    plan = compile_graph(graph, board.cpu, settings)
    with open_emulator(build_firmware(generate_library(plan, "model"), board, cc)) as device:
        return [infer_on(device, plan, sample).outputs for sample in samples]


def assert_same(graph, actual, expected, steps=0):
    """Compares lists of samples' outputs. Integers may be `steps` apart."""
    makers = {tensor: layer for layer in graph.layers for tensor in layer.outputs}
    for have_all, want_all in zip(actual, expected, strict=True):
        for tensor, have, want in zip(graph.outputs, have_all, want_all, strict=True):
            context = f"{tensor.name} from {makers.get(tensor)}"
            assert have.shape == want.shape, context
            if tensor.dtype.is_float:
                largest = np.abs(want[np.isfinite(want)]).max(initial=1)
                np.testing.assert_allclose(
                    have, want, 0, FLOAT_TOLERANCE * largest, err_msg=context
                )
            elif steps:
                assert np.abs(have.astype(np.int64) - want).max(initial=0) <= steps, context
            else:
                np.testing.assert_array_equal(have, want, context)


def assert_c_matches_simulator(graph, samples, settings=DEFAULTS):
    expected = simulate(graph, samples, settings)
    assert_same(graph, run_on_host(graph, samples, settings), expected)
    assert_same(graph, run_on_emulator(graph, samples, settings), expected)
