"""Runs two models on the same samples, and says where they part."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcutool.api.sources import files_read
from mcutool.backend.compiler import compile_graph
from mcutool.device.evaluating import run_quickest
from mcutool.device.target import Target
from mcutool.frontend.model import Model, as_model
from mcutool.ir.graph import Array
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.comparison.difference import Difference
from mcutool.reports.comparison.exposing import ExposedModel
from mcutool.reports.comparison.layers import compare_layers
from mcutool.reports.comparison.pairing import pair_graphs, read_for_both, require_like_ports
from mcutool.reports.comparison.result import Comparison, OutputComparison
from mcutool.reports.evaluation import Scoring, agreement_of
from mcutool.reports.page.errors import render_errors
from mcutool.samples.data import Data, paths_in
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, protect, require_writable, write_file


def compare(
    a: Model | StrPath,
    b: Model | StrPath,
    inputs: Data,
    *,
    expect: Data | Sequence[int] | None = None,
    labels: StrPath | Sequence[str] | None = None,
    output: StrPath | None = None,
    layer_samples: int = 100,
    preprocessing: Preprocessing = AUTOMATIC,
    settings: Settings = DEFAULTS,
) -> Comparison:
    """Judges `b`, such as a quantised model, against `a`, such as the float one.

    Outputs and accuracy are over all samples, and each layer's error over `layer_samples` of them.
    `expect` and `labels` are as for `evaluate`. `output` is an HTML file in which to draw it all.
    """
    if layer_samples < 1:
        raise UsageError("--layer-samples is too low.", "Give 1 or more.")
    if settings.hop is not None:
        raise UsageError("Layers are compared on whole windows.", "Use --window-step, not --hop.")
    a, b = as_model(a, settings), as_model(b, settings)
    if output is not None:
        read = files_read(a, None, settings, inputs, labels, expect)
        protect([*read, *files_read(b, None, settings)], Path(output))
        require_writable(Path(output), Kind.REPORT)
    graphs = pair_graphs(a, b)
    plans = [compile_graph(graph, settings=settings) for graph in graphs]
    require_like_ports(plans[0].program, plans[1].program)
    tensors = [plan.program.input_tensors for plan in plans]
    besides = [*paths_in(labels), *paths_in(expect)]
    samples = read_for_both(inputs, graphs, tensors, preprocessing, besides, settings)
    scoring = Scoring.of(plans[1].program.outputs, samples[1], labels, expect, preprocessing)
    for plan in plans:
        scoring.require_state_chosen(plan, settings)

    evaluations = []
    for graph, plan, given in zip(graphs, plans, samples, strict=True):
        outputs, place = run_quickest(graph, settings, Target("sim", None), plan, given)
        own = replace(scoring, ports=plan.program.outputs)
        evaluations.append(own.evaluation(outputs, {}, place))
    first, second = evaluations
    exposed = ExposedModel.of(graphs[0], settings), ExposedModel.of(graphs[1], settings)
    errors = compare_layers(*exposed, *samples, layer_samples)
    names = [tensor.name for tensor in graphs[1].outputs]
    result = Comparison(
        a=a.name,
        b=b.name,
        samples=len(first.samples),
        layer_samples=errors.samples,
        outputs=tuple(map(_compare_output, names, first.real_outputs, second.real_outputs)),
        agreement=agreement_of(first.scores, second.scores),
        layers=errors.layers,
        unmatched_a=errors.unmatched_a,
        unmatched_b=errors.unmatched_b,
        evaluations=(first, second),
    )
    if output is not None:
        write_file(Path(output), render_errors(result).encode(), Kind.REPORT)
    return result


def _compare_output(name: str, in_a: Array, in_b: Array) -> OutputComparison:
    difference = Difference.between(in_a, in_b)
    return OutputComparison(name, difference.rms, difference.largest, difference.relative)
