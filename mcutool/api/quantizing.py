"""Quantises a float model, and measures what that cost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from mcutool.api.conversion import format_of
from mcutool.api.sources import files_read
from mcutool.backend.compiler import compile_graph
from mcutool.device.evaluating import run_quickest
from mcutool.device.target import Target
from mcutool.formats.conversion import convert_bytes
from mcutool.formats.extras import inherit
from mcutool.formats.reader import read_bytes
from mcutool.formats.signatures import first_signature
from mcutool.formats.writer import write_bytes
from mcutool.frontend.model import Model, as_model, graph_of, warn_of_lost
from mcutool.ir.graph import Array, DType, Graph
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.quantizing import ActivationType, WeightType, check_types
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.options.sizes import parse_size
from mcutool.reports.evaluation import Evaluation, Scoring, agreement_of
from mcutool.reports.quantization import (
    QuantizationReport,
    check_accuracy,
    checked_error,
    cost_of,
    count_weights,
    float_layers,
)
from mcutool.samples import remembered
from mcutool.samples.calibration import check_samples, chosen_samples, set_aside
from mcutool.samples.data import Data, paths_in, read_data
from mcutool.samples.reader import Reader
from mcutool.samples.values import nearest_in
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, protect, require_writable, write_file
from mcutool.targets.selection import cpu_or_board
from mcutool.transforms.quantizing.calibration.quantizer import Goal, quantize_graph, require_float
from mcutool.transforms.quantizing.calibration.trial import Dataset

_USUAL_CPU = "cortex-m4"


def quantize(
    model: Model | StrPath,
    inputs: Data,
    output: StrPath,
    *,
    weights: WeightType = "int8",
    activations: ActivationType = "int8",
    flash_budget: int | str | None = None,
    like: Model | StrPath | None = None,
    expect: Data | Sequence[int] | None = None,
    labels: StrPath | Sequence[str] | None = None,
    cpu: str | None = None,
    board: StrPath | None = None,
    preprocessing: Preprocessing = AUTOMATIC,
    settings: Settings = DEFAULTS,
) -> QuantizationReport:
    """Writes a float model with integer weights, activations and ports, as circle or tflite.

    A fifth of `inputs` is set aside, to measure the error on, and with `expect` the accuracy.
    `flash_budget` limits the bytes of constants, and as many layers get int4 weights as that takes.
    `like` is the network as it was quantised before, whose int4 layers a retrained one must keep.
    Costs are for `cpu` or `board`, and by default for a Cortex-M4.
    """
    if like is not None and flash_budget is not None:
        raise UsageError(
            "--like and --flash-budget both choose the int4 layers.", "Leave out --flash-budget."
        )
    if settings.hop is not None:
        raise UsageError(
            "Quantising takes whole windows.",
            "Use --window-step here, and give --hop when you compile the quantised model.",
        )
    like = None if like is None else as_model(like)
    earlier = None if like is None else graph_of(like)
    if earlier is not None:
        weights = "int4" if count_weights(earlier, "int4") else "int8"
    check_types(weights, activations, flash_budget is not None)
    budget = None if flash_budget is None else parse_size(flash_budget)
    core, _ = cpu_or_board(cpu or (None if board else _USUAL_CPU), board)
    model, output = as_model(model, settings), Path(output)
    graph, file_format = graph_of(model), format_of(output)
    protect(files_read(model, board, settings, inputs, labels, expect), output)
    if like is not None:
        protect(files_read(like, None, settings), output)
    require_writable(output, Kind.MODEL)
    require_float(graph)
    # The float model need not fit, and the quantised one has its shapes and its ports already.
    plan = compile_graph(graph, core, replace(settings, ram_budget=None))
    later = replace(settings, shapes={}, tie=(), channels_last=False, external=())

    reader = Reader(plan.program.input_tensors, "in", preprocessing, graph.metadata)
    samples = read_data(inputs, reader, [*paths_in(labels), *paths_in(expect)])
    check_samples(samples, plan.program.input_tensors)
    scoring = Scoring.of(plan.program.outputs, samples, labels, expect, preprocessing)
    scoring.require_state_chosen(plan, settings)
    is_sequence = bool(plan.recurrent_state) and samples.has_sequences
    calibrating, testing = set_aside(samples, is_sequence)
    calibration = chosen_samples(samples, calibrating)
    starts = calibration.starts if is_sequence else frozenset(range(len(calibration)))

    def constant_bytes(candidate: Graph) -> int:
        return cost_of(
            compile_graph(candidate, core, replace(later, ram_budget=None))
        ).constant_bytes

    goal = Goal(DType(weights), DType(activations), budget, constant_bytes, earlier)
    # Threads would sum in an order that depends on their number, and gain little at these sizes.
    with threadpool_limits(1):
        result = quantize_graph(graph, Dataset(calibration.arrays, starts), goal, settings)
    result = _with_extras(result, graph, reader, scoring)
    content = convert_bytes(write_bytes(result), file_format, f"Quantised, {model.name!r}")

    written, _ = read_bytes(content, "The quantised model", first_signature)
    new_plan = compile_graph(written, core, later)
    held_out = _held_out(scoring, testing)
    before = _evaluate(graph, settings, held_out)
    after = _evaluate(written, later, held_out)
    errors = tuple(map(checked_error, written.outputs, before.real_outputs, after.real_outputs))
    check_accuracy((before.accuracy, after.accuracy), len(testing))
    write_file(output, content, Kind.MODEL)
    warn_of_lost(model, result)
    return QuantizationReport(
        model=model.name,
        cpu=core.name,
        calibration_samples=len(calibrating),
        test_samples=len(testing),
        errors=errors,
        agreement=agreement_of(before.scores, after.scores),
        before=cost_of(plan, before.accuracy),
        after=cost_of(new_plan, after.accuracy),
        int8_weights=count_weights(result, "int8"),
        int4_weights=count_weights(result, "int4"),
        float_layers=float_layers(result),
    )


def _with_extras(result: Graph, source: Graph, reader: Reader, scoring: Scoring) -> Graph:
    """The float model's signatures and metadata, and how the samples were prepared."""
    labels = {}
    if scoring.labels and scoring.scored is not None:
        labels[result.outputs[scoring.scored].name] = scoring.labels
    notes = remembered.Remembered(reader.preparations(), labels)
    own = {key: content for key, content in result.metadata.items() if key not in source.metadata}
    bare = notes.written_to(replace(result, signatures=(), metadata=own))
    return inherit(bare, source, dict(zip(source.ports, result.ports, strict=True)))


def _held_out(scoring: Scoring, numbers: Array) -> Scoring:
    classes = scoring.true_classes and [scoring.true_classes[n] for n in numbers]
    samples = chosen_samples(scoring.samples, numbers)
    return replace(scoring, samples=samples, true_classes=classes, expected=None)


def _evaluate(graph: Graph, settings: Settings, scoring: Scoring) -> Evaluation:
    """With the kernels that a device runs, on samples of real values."""
    # Such a plan streams no rows, and so is the quickest to simulate.
    settings = replace(settings, optimize="speed", ram_budget=None)
    plan = compile_graph(graph, settings=settings)
    pairs = zip(plan.program.input_tensors, scoring.samples.arrays, strict=True)
    arrays = tuple(nearest_in(t, each) if each.dtype.kind == "f" else each for t, each in pairs)
    samples = replace(scoring.samples, arrays=arrays)
    outputs, place = run_quickest(graph, settings, Target("sim", None), plan, samples)
    return replace(scoring, ports=plan.program.outputs).evaluation(outputs, {}, place)
