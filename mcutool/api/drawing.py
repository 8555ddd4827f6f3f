"""Runs a detector on a picture, and draws what it finds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from mcutool.api.running import run
from mcutool.api.sources import files_read
from mcutool.frontend.model import Model, as_model, graph_of
from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.custom import DetectionOptions
from mcutool.options.device import DeviceOptions, Where
from mcutool.options.preprocessing import AUTOMATIC, Preprocessing
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.boxes import Detection, drawn
from mcutool.samples.classes import class_names
from mcutool.samples.images import picture_and_view
from mcutool.samples.reader import Reader
from mcutool.support.errors import UsageError
from mcutool.support.outputs import Kind, StrPath, require_apart, require_writable, write_file
from mcutool.transforms.prepare import prepare


def draw_boxes(
    model: Model | StrPath,
    picture: StrPath,
    output: StrPath,
    *,
    labels: StrPath | Sequence[str] | None = None,
    min_score: float = 0.5,
    preprocessing: Preprocessing = AUTOMATIC,
    on: Where | None = None,
    board: StrPath | None = None,
    settings: Settings = DEFAULTS,
    **device: Unpack[DeviceOptions],
) -> tuple[Detection, ...]:
    """Saves the picture as a PNG file, with each box that scores `min_score` or more.

    The model must end in TFLite_Detection_PostProcess. `labels` is a file or a list of class names.
    """
    picture, output = Path(picture), Path(output)
    require_apart(output, files_read(model, board, settings, picture, labels))
    if output.suffix.lower() != ".png":
        raise UsageError(f"{str(output)!r} is not the name of a PNG file.", "End it with .png.")
    require_writable(output, Kind.PICTURE)
    model = as_model(model, settings)
    graph = graph_of(model)
    layer, options = _detection_layer(graph)
    numbered = [f"class {number}" for number in range(options.num_classes)]
    names = class_names(numbered if labels is None else labels, options.num_classes)
    image, (left, top, width, height) = picture_and_view(
        picture, *_input_as_read(graph, preprocessing, settings)
    )
    results = run(
        model, picture, preprocessing=preprocessing, on=on, board=board, settings=settings, **device
    )
    boxes, classes, scores, count = (results[graph.outputs.index(t)].ravel() for t in layer.outputs)
    each_box = 1 if options.use_regular_nms else options.max_classes_per_detection
    sides = boxes.reshape(-1, 4)[:, [1, 0, 3, 2]] * ([width, height] * 2) + [left, top] * 2
    found = tuple(
        Detection(int(classes[n]), names[int(classes[n])], float(scores[n]), *sides[n].tolist())
        for n in range(int(count[0]) * each_box)
        if n % each_box < len(names) and scores[n] >= min_score and np.isfinite(sides[n]).all()
    )
    write_file(output, drawn(image, found), Kind.PICTURE)
    return found


def _input_as_read(
    graph: Graph, preprocessing: Preprocessing, settings: Settings
) -> tuple[Tensor, Preprocessing]:
    """The input in its final shape, and the options with those that the model remembers."""
    tensor = prepare(graph, replace(settings, passes=False)).inputs[0]
    reader = Reader([tensor], "in", preprocessing, graph.metadata)
    return tensor, reader.preparations()[tensor.name].options


def _detection_layer(graph: Graph) -> tuple[Layer, DetectionOptions]:
    for layer in graph.layers if len(graph.inputs) == 1 else ():
        if isinstance(layer.options, DetectionOptions) and set(layer.outputs) <= set(graph.outputs):
            return layer, layer.options
    raise UsageError(
        f"Only a model that takes one picture and ends in {DetectionOptions.name} says which of "
        "its outputs are boxes.",
        "Save the outputs with --output, and draw them yourself.",
    )
