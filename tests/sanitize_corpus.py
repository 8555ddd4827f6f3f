"""The C that `--on host` runs, under ASan and UBSan, for every model of the corpus.

MCUTOOL_CORPUS=folder python -m tests.sanitize_corpus
"""

import csv

import numpy as np

import mcutool
from mcutool.backend.compiler import compile_graph
from mcutool.codegen.generate import generate_library
from mcutool.device.inference import infer_on
from mcutool.frontend.model import graph_of
from mcutool.sim.executor import Executor
from tests.campaign import faults, on_host
from tests.helpers.checks import assert_same
from tests.helpers.needs import need_corpus

SAMPLES = 2


def check(model):
    """Each has a build of its own, so that the sanitizer's guards are at its arena's ends."""
    graph = graph_of(mcutool.load(model))
    plan, recorded = compile_graph(graph), np.load(model.with_suffix(".npz"))
    ports, executor = plan.program.inputs, Executor(plan)
    with on_host(generate_library(plan, "model")) as device:
        for number in range(min(SAMPLES, len(recorded["out0"]))):
            sample = [
                recorded[f"in{index}"][number].reshape(port.view.shape)
                for index, port in enumerate(ports)
            ]
            assert_same(graph, [infer_on(device, plan, sample).outputs], [executor.invoke(sample)])


def main():
    corpus, total = need_corpus(), 0
    with (corpus / "cases.tsv").open() as table:
        for count, row in enumerate(csv.DictReader(table, delimiter="\t"), 1):
            found = list(faults(row["model"], check, corpus / row["model"]))
            total += len(found)
            print(*found, f"{count:,} models, {total} faults", sep="\n", flush=True)
    return int(total > 0)


if __name__ == "__main__":
    raise SystemExit(main())
