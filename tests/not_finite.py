"""NaN and infinity through every form of every operator that reads floats.

python -m tests.not_finite --layers 3
"""

import argparse

import numpy as np

from mcutool.backend.compiler import compile_graph
from mcutool.codegen.generate import generate_library
from mcutool.device.inference import infer_on
from mcutool.ir.graph import DType
from mcutool.ops.registry import operators
from mcutool.options.settings import Settings
from mcutool.sim.compare import differing
from mcutool.sim.executor import Executor
from tests.campaign import BOARD, on_emulator
from tests.helpers.checks import run_on_host
from tests.helpers.maker import Maker
from tests.ops.cases import add_case

AS_WRITTEN = Settings(passes=False)
_POISONS = ((np.inf,), (np.inf, -np.inf), (np.nan, np.inf, -np.inf, 0))
"""One for each sample. NaN comes last, since it would stay in a layer's state."""


class PoisoningMaker(Maker):
    def source(self, shape, dtype, *arguments, **keywords):
        tensor = super().source(shape, dtype, *arguments, **keywords)
        if dtype.is_float and tensor.size:
            for sample, poisons in zip(self.samples[tensor][:, None], _POISONS, strict=True):
                count = self.integer(1, 1 + tensor.size // 8)
                places = self.random.integers(tensor.size, size=count)
                sample.flat[places] = self.random.choice(poisons, count)
        return tensor

    operand = source


def float_forms():
    """Each operator and form that takes a float."""
    for name, operator in operators().items():
        for form in () if operator.internal else operator.forms:
            if str(DType.FLOAT32) in str(form).partition("->")[0]:
                yield name, form


def run_tuned(graph, samples, settings):
    plan = compile_graph(graph, BOARD.cpu, settings)
    with on_emulator(generate_library(plan, "model")) as device:
        return [infer_on(device, plan, sample).outputs for sample in samples]


def find_differences(forms, seed, runners=(run_on_host, run_tuned)):
    """Runs one layer of each form, all in one image."""
    m = PoisoningMaker("not finite", seed)
    made = [(name, form, output) for name, form in forms for output in add_case(m, name, form)]
    graph = m.finish(*(output for *_, output in made))
    samples, executor = m.inputs_for(graph), Executor(compile_graph(graph, settings=AS_WRITTEN))
    expected = [executor.invoke(sample) for sample in samples]
    for run in runners:
        for have_all, want_all in zip(run(graph, samples, AS_WRITTEN), expected, strict=True):
            for (name, form, _), have, want in zip(made, have_all, want_all, strict=True):
                if (wrong := differing(have, want)).any():
                    yield f"{name} {form}, {run.__name__}: {have[wrong][:4]}, not {want[wrong][:4]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=3, help="of each form")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("operators", nargs="*")
    given = parser.parse_args()
    forms = [each for each in float_forms() if each[0] in (given.operators or each)]
    forms = [each for each in forms for _ in range(given.layers)]
    batches = (forms[start : start + 150] for start in range(0, len(forms), 150))
    total = 0
    for batch in batches:
        for difference in find_differences(batch, given.seed):
            total += 1
            print(difference, flush=True)
    print(f"{len(forms):,} layers, {total} faults")
    return int(total > 0)


if __name__ == "__main__":
    raise SystemExit(main())
