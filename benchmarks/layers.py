"""Ranks every layer of every model in a folder by how far it is above the floor for its kind."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cyclopts

import mcutool
from benchmarks import floors
from benchmarks.results import models_in, samples_for
from mcutool.reports.profile import LayerProfile
from mcutool.reports.text.layout import columns
from mcutool.support.outputs import printable


@dataclass(frozen=True)
class Ranked:
    model: str
    layer: LayerProfile
    cycles: int
    share: float
    floor: floors.Floor

    @property
    def ratio(self) -> float:
        return self.cycles / self.floor.cycles


def rank_layers(path: Path, name: str, cc: str | None) -> Iterator[Ranked]:
    profile = mcutool.profile(
        path, board="nrf52840", on="emulator", inputs=samples_for(path), cc=cc
    )
    listed = mcutool.inspect(path)
    graphs = {"": listed.layers} | {graph.name: graph.layers for graph in listed.nested_graphs}
    for row in profile.layers:
        if row.layers and row.cycles and row.runs and profile.cycles:
            fused = [graphs[origin.graph][origin.number] for origin in row.layers]
            floor = floors.floor_of(fused, row.runs)
            yield Ranked(name, row, row.cycles, row.cycles / profile.cycles, floor)


def table(ranked: Sequence[Ranked]) -> Iterator[str]:
    rows = [["Over", "Cycles", "Floor", "Per", "Share", "Kind", "Model", "Layer", "Kernel"]]
    for each in sorted(ranked, key=lambda each: -each.ratio):
        floor, count = each.floor, max(each.floor.count, 1)
        reason = f" (plain: {each.layer.why_plain})" if each.layer.why_plain else ""
        rows.append(
            [
                f"{each.ratio:.1f}x",
                f"{each.cycles / count:.1f}",
                f"{floor.cycles / count:.1f}",
                floor.unit,
                f"{each.share:.0%}",
                floor.kind,
                each.model,
                "+".join(f"{o.number} {o.operator}" for o in each.layer.layers),
                ", ".join(each.layer.kernels) + reason,
            ]
        )
    return iter(columns(rows, right_aligned=(0, 1, 2, 4)))


def floor_table() -> Iterator[str]:
    rows = [["Floor", "Per", *floors.TYPES]]
    for unit, kinds in (("MAC", floors.PER_MAC), ("element", floors.PER_ELEMENT)):
        rows += [[kind, unit, *(f"{each:g}" for each in kinds[kind])] for kind in kinds]
    yield from columns(rows, right_aligned=(2, 3, 4))
    yield (
        f"Each run of a layer adds {floors.CALL_CYCLES}, "
        f"and each output of a layer with MACs {floors.OUTPUT_CYCLES}."
    )


def main(
    folder: cyclopts.types.ExistingDirectory, /, *, least_share: float = 0, cc: str | None = None
) -> None:
    """Rank layers by their modelled Cortex-M4 cycles, against the floor for their kind.

    Parameters
    ----------
    folder
        Holds .circle, .tflite and .onnx files, at any depth. NAME.npz, if present, is NAME's input.
    least_share
        Leave out layers that take under this percentage of their model's cycles.
    cc
        A compiler in place of the built-in clang.
    """
    ranked: list[Ranked] = []
    for name in models_in(folder):
        try:
            ranked += rank_layers(folder / name, name, cc)
        except mcutool.McutoolError as error:
            print(printable(f"{name} is left out: {str(error).splitlines()[0]}"), file=sys.stderr)
    if not ranked:
        sys.exit(f"error: {folder} has no model that runs on the nrf52840.")
    chosen = [each for each in ranked if 100 * each.share >= least_share]
    print(*table(chosen), "", *floor_table(), sep="\n")


if __name__ == "__main__":
    cyclopts.run(main)
