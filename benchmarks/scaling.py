"""How time and memory grow with a job's size. Run it as `python -m benchmarks.scaling`."""

import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cyclopts
import numpy as np
import soundfile

import mcutool
from benchmarks import networks
from benchmarks.page import DOCS, rewrite
from mcutool.formats.writer import write_bytes
from mcutool.ir.graph import Graph
from mcutool.options.settings import DEFAULTS, Settings

_HEADING = "| Job | Sizes | Time | Ratio | Peak memory |\n|---|---|--:|--:|--:|\n"
_MODEL, _SAMPLES, _SOUND, _SIZE = "model", "samples.npy", "sound.wav", "size.txt"
_CPU, _RATE = "cortex-m4", 16_000
_FEW_LAYERS, _FEW_SAMPLES = 6, 12
_WINDOWS = mcutool.Preprocessing(window_step=4000)


def plan(folder: Path) -> None:
    mcutool.compile(folder / _MODEL, cpu=_CPU)


def generate(folder: Path, settings: Settings = DEFAULTS) -> None:
    mcutool.generate(folder / _MODEL, folder / "out", cpu=_CPU, settings=settings)


def hop(folder: Path) -> None:
    generate(folder, Settings(channels_last=True, hop=4))


def slices(folder: Path) -> None:
    generate(folder, Settings(row_input=True, max_slice=100_000))


def pack(folder: Path) -> None:
    generate(folder, Settings(updatable=True))
    mcutool.pack(folder / _MODEL, folder / "out", folder / "weights.bin")


def run(folder: Path) -> None:
    mcutool.run(folder / _MODEL, folder / _SAMPLES, on="sim")


def listen(folder: Path) -> None:
    """Puts features before the model, and runs it over a recording."""
    features = mcutool.Features(kind="log-mel", preset="librosa", frame=512, step=254, bands=8)
    model = mcutool.add_features(folder / _MODEL, features)
    mcutool.run(model, folder / _SOUND, on="sim", preprocessing=_WINDOWS)


def quantize(folder: Path) -> None:
    mcutool.quantize(folder / _MODEL, folder / _SAMPLES, folder / "int8.circle")


def compare(folder: Path) -> None:
    mcutool.compare(folder / _MODEL, folder / _MODEL, folder / _SAMPLES)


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
    network: Callable[[int], Graph | bytes]
    unit: str
    sizes: tuple[int, int]

    def prepare(self, folder: Path, size: int) -> None:
        is_of_data = self.unit in ("samples", "seconds")
        (folder / _SIZE).write_text(str(size), encoding="utf-8")
        network = self.network(_FEW_LAYERS if is_of_data else size)
        (folder / _MODEL).write_bytes(
            network if isinstance(network, bytes) else write_bytes(network)
        )
        (port,), random = mcutool.load(folder / _MODEL).inputs, np.random.default_rng(0)
        shape = size if self.unit == "samples" else _FEW_SAMPLES, *port.shape
        np.save(folder / _SAMPLES, random.integers(-128, 128, shape, np.int8).astype(port.dtype))
        seconds = size if self.unit == "seconds" else 2
        soundfile.write(folder / _SOUND, random.uniform(-0.5, 0.5, seconds * _RATE), _RATE)


JOBS = (
    Job(plan, networks.chain, "layers", (100, 1000)),
    Job(generate, networks.residual, "layers", (100, 1000)),
    Job(generate, networks.wide, "layers", (100, 1000)),
    Job(generate, networks.series, "layers", (90, 900)),
    Job(generate, networks.heavy, "MB of weights", (1, 10)),
    Job(hop, networks.series, "layers", (30, 300)),
    Job(slices, networks.residual, "layers", (40, 400)),
    Job(pack, networks.residual, "layers", (40, 400)),
    Job(quantize, networks.series, "layers", (30, 300)),
    Job(quantize, networks.series, "samples", (1000, 10_000)),
    Job(compare, networks.series, "layers", (30, 300)),
    Job(compare, networks.series, "samples", (1000, 10_000)),
    Job(listen, networks.series, "seconds", (60, 600)),
    Job(author, networks.chain, "layers", (1000, 10_000)),
    Job(run, networks.chain, "samples", (200, 2000)),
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


def _row(job: Job) -> str:
    results = []
    for size in job.sizes:
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            warm_up = Path(folder, "warm-up")
            warm_up.mkdir()
            job.prepare(warm_up, min(job.sizes[0], _FEW_SAMPLES) if "MB" not in job.unit else 1)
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
    return _HEADING + "".join(map(_row, JOBS)) + "\n"


def main(page: cyclopts.types.ExistingFile = DOCS / "limits.md") -> None:
    """Measure each job at two sizes, and rewrite the table in a page."""
    rewrite(page, "python -m benchmarks.scaling", _table)


if __name__ == "__main__":
    cyclopts.run(main)
