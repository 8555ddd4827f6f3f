"""1,000 samples of a small MobileNetV3, beside TFLite Micro: python -m benchmarks.evaluation

The run fails if an output differs, or if mcutool takes over twice as long as the peer's inferences.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

import mcutool
from benchmarks.mobilenet import mobilenet_v3
from benchmarks.page import DOCS, rewrite
from mcutool.ir.graph import Array

SAMPLES = 1000
ALLOWANCE = 2
_ROUNDS = 5
_PEER = "TFLite Micro's Python runtime, the inferences alone"


def _by_peer(model: Path, samples: Array) -> tuple[float, Array]:
    interpreter = runtime.Interpreter.from_file(str(model), arena_size=1 << 20)
    outputs, start = [], time.perf_counter()
    for sample in samples:
        interpreter.set_input(sample, 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0))
    return time.perf_counter() - start, np.stack(outputs)


def _by_call(model: Path, samples: Array) -> tuple[float, Array]:
    start = time.perf_counter()
    (outputs,) = mcutool.run(model, samples)
    return time.perf_counter() - start, outputs


def _by_command(model: Path, samples: Array) -> tuple[float, Array]:
    source, result = model.with_suffix(".npy"), model.with_suffix(".npz")
    np.save(source, samples)
    arguments = map(str, ("run", model, "--input", source, "-o", result))
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "mcutool", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start, np.load(result)["out0"]


_WAYS: dict[str, Callable[[Path, Array], tuple[float, Array]]] = {
    _PEER: _by_peer,
    "`mcutool.run`, with loading, planning and compiling": _by_call,
    "`mcutool run`, with Python's start too": _by_command,
}


def measure() -> dict[str, float]:
    """The median seconds of each way. They take turns, so that a busy computer slows all alike."""
    model = mobilenet_v3()
    shape = (SAMPLES, *model.inputs[0].shape)
    samples = np.random.default_rng(1).integers(-128, 128, shape, np.int8)
    seconds: dict[str, list[float]] = {name: [] for name in _WAYS}
    with tempfile.TemporaryDirectory() as folder:
        mcutool.save(model, path := Path(folder, "model.tflite"))
        for _ in range(_ROUNDS):
            results = {name: way(path, samples) for name, way in _WAYS.items()}
            for name, (taken, outputs) in results.items():
                np.testing.assert_array_equal(outputs, results[_PEER][1])
                seconds[name].append(taken)
    return {name: statistics.median(each) for name, each in seconds.items()}


def main() -> int:
    seconds = measure()
    ratios = {name: each / seconds[_PEER] for name, each in seconds.items()}
    macs = sum(layer.macs for layer in mcutool.inspect(mobilenet_v3()).layers)
    table = (
        f"| {SAMPLES:,} samples of {macs:,} MACs | Seconds | Ratio |\n|---|--:|--:|\n"
        + "".join(
            f"| {name} | {seconds[name]:.2f} | {ratio:.2f} |\n" for name, ratio in ratios.items()
        )
    )
    rewrite(DOCS / "inputs.md", "python -m benchmarks.evaluation", lambda: table)
    return int(max(ratios.values()) > ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
