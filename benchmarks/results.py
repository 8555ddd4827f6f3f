"""Measures a folder of models, through mcutool's public calls."""

import csv
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import mcutool

Figures = Mapping[str, int]
"""By the names in `_COLUMNS`. One that is not known is left out."""
_COLUMNS = ("instructions", "cycles", "ram", "flash")
_LEAST_RAM = mcutool.Settings(optimize="ram")


@dataclass(frozen=True)
class Result:
    name: str
    profile: mcutool.Profile
    compiler: str
    ours: Figures
    peer: Figures
    least_ram: int
    """With --optimize ram."""


def measure_all(folder: Path, board: str, peer: Path | None, cc: str | None) -> Iterator[Result]:
    models = _read_peer(peer, _cpu_of(board)) if peer else {name: {} for name in models_in(folder)}
    if not models:
        raise mcutool.UsageError(
            f"{peer or folder} has no models for {board}.",
            "Give a folder of .circle or .tflite files, and a peer table with the board's CPU.",
        )
    for name, figures in models.items():
        print(f"{board}: {name}", file=sys.stderr)
        path = folder / name
        inputs = samples_for(path)
        profile = mcutool.profile(path, board=board, on="emulator", inputs=inputs, cc=cc)
        with tempfile.TemporaryDirectory() as output:
            report = mcutool.build(path, output, board=board, cc=cc)
            least = mcutool.build(path, output, board=board, cc=cc, settings=_LEAST_RAM)
        values = (profile.instructions, profile.cycles, ram_of(report), report.flash_bytes)
        ours = {key: v for key, v in zip(_COLUMNS, values, strict=True) if v is not None}
        yield Result(name, profile, report.compiler, ours, figures, ram_of(least))


def ram_of(report: mcutool.BuildReport) -> int:
    """With the stack of an inference, and not that of the runner round it."""
    return (
        report.ram_bytes - report.stack_bytes + (report.inference_stack_bytes or report.stack_bytes)
    )


def _cpu_of(board: str) -> str:
    cpus = {each.name: each.cpu for each in mcutool.boards()}
    if board not in cpus:
        raise mcutool.UsageError(
            f"There is no board {board!r}.", f"Choose among {', '.join(cpus)}."
        )
    return cpus[board]


def samples_for(model: Path) -> Path | None:
    samples = model.with_suffix(".npz")
    return samples if samples.is_file() else None


def models_in(folder: Path) -> list[str]:
    files = (file for file in folder.rglob("*") if file.suffix in (".circle", ".tflite", ".onnx"))
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _read_peer(path: Path, cpu: str) -> dict[str, Figures]:
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return {
                row["model"]: {key: int(row[key]) for key in _COLUMNS if row.get(key)}
                for row in csv.DictReader(file, delimiter="\t")
                if row["cpu"] == cpu
            }
    except (KeyError, ValueError) as error:
        raise mcutool.UsageError(
            f"{path} is not a peer table: {error!r}.",
            f"Give it the columns cpu and model, and whole numbers under {', '.join(_COLUMNS)}.",
        ) from error
