"""How time and memory grow with a job's size. Run it as `python -m benchmarks.scaling`."""

import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cyclopts
import numpy as np

import mcutool
from benchmarks import networks
from benchmarks.page import DOCS, rewrite
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import Graph

_HEADING = "| Job | Sizes | Time | Ratio | Peak memory |\n|---|---|--:|--:|--:|\n"
_AT_ONCE = 2
_MODEL, _SAMPLES, _SIZE = "model.circle", "samples.npy", "size.txt"


def generate(folder: Path) -> None:
    mcutool.generate(folder / _MODEL, folder / "out", cpu="cortex-m4")


def run(folder: Path) -> None:
    mcutool.run(folder / _MODEL, folder / _SAMPLES)


def inspect(folder: Path) -> None:
    mcutool.inspect(folder / _MODEL)


def author(folder: Path) -> None:
    """Adds layers with no names, so that the builder must find an unused one for each."""
    builder = mcutool.ModelBuilder("chain")
    value = builder.input((1, 8))
    for _ in range(int((folder / _SIZE).read_text(encoding="utf-8"))):
        value = builder.add(value, 1.0)
    builder.finish(value)


@dataclass(frozen=True)
class Job:
    command: Callable[[Path], None]
    network: Callable[[int], Graph]
    unit: str
    sizes: tuple[int, int]

    def prepare(self, folder: Path, size: int) -> None:
        layers, samples = (1, size) if self.unit == "samples" else (size, 1)
        (folder / _SIZE).write_text(str(size), encoding="utf-8")
        graph = self.network(layers)
        (folder / _MODEL).write_bytes(write_bytes(graph))
        shape = samples, *graph.inputs[0].shape
        np.save(folder / _SAMPLES, np.random.default_rng(0).integers(-128, 128, shape, np.int8))


JOBS = (
    Job(generate, networks.residual, "layers", (200, 2000)),
    Job(generate, networks.wide, "layers", (200, 2000)),
    Job(generate, networks.heavy, "MB of weights", (1, 10)),
    Job(author, networks.chain, "layers", (1000, 10_000)),
    Job(run, networks.heavy, "MB of weights", (1, 10)),
    Job(run, networks.chain, "samples", (1000, 10_000)),
    Job(inspect, networks.heavy, "MB of weights", (50, 500)),
    Job(inspect, networks.squashed, "MB of weights", (50, 500)),
)


def _measure(command: Callable[[Path], None], warm_up: Path, folder: Path) -> tuple[float, int]:
    """CPU seconds, and the process's peak in megabytes."""
    command(warm_up)
    start = time.process_time()
    command(folder)
    seconds = time.process_time() - start
    # The peak that getrusage gives can be the parent's.
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 // 10**6


def _row(job: Job, warm_up: Path) -> str:
    results = []
    for size in job.sizes:
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            job.prepare(Path(folder), size)
            results.append(fresh.submit(_measure, job.command, warm_up, Path(folder)).result())
    (few, many), ((short, little), (long, much)) = job.sizes, results
    row = (
        f"| `{job.command.__name__}`, {job.network.__name__} | {few:,} and {many:,} {job.unit} "
        f"| {short:.2f} and {long:.2f} s | {long / short:.1f} | {little} and {much} MB |\n"
    )
    print(row, end="", file=sys.stderr)
    return row


def _table() -> str:
    with tempfile.TemporaryDirectory() as warm_up, ThreadPoolExecutor(_AT_ONCE) as pool:
        Job(run, networks.residual, "layers", (4, 4)).prepare(Path(warm_up), 4)
        return _HEADING + "".join(pool.map(lambda job: _row(job, Path(warm_up)), JOBS)) + "\n"


def main(page: cyclopts.types.ExistingFile = DOCS / "limits.md") -> None:
    """Measure each job at two sizes, and rewrite the table in a page."""
    rewrite(page, "python -m benchmarks.scaling", _table)


if __name__ == "__main__":
    cyclopts.run(main)
