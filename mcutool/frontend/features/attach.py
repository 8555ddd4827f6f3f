"""Joins a stage of features to a model's first input."""

from collections.abc import Mapping
from dataclasses import replace

from mcutool.formats.extras import inherit
from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.features.micro_speech import MicroSpeechStage
from mcutool.frontend.features.motion import ScaleStage, SpectraStage
from mcutool.frontend.features.sound import SoundStage
from mcutool.frontend.features.stage import FeatureStage
from mcutool.frontend.inclusion import include
from mcutool.frontend.ports import renumbered
from mcutool.frontend.types import indices, typed
from mcutool.ir.graph import DType, Graph, Tensor
from mcutool.options.features import FeatureKind, Features
from mcutool.support.errors import UsageError

_STAGES: Mapping[FeatureKind, type[FeatureStage]] = {
    "mfcc": SoundStage,
    "log-mel": SoundStage,
    "spectrogram": SoundStage,
    "micro-speech": MicroSpeechStage,
    "scale": ScaleStage,
    "spectra": SpectraStage,
}


def with_features(graph: Graph, features: Features) -> Graph:
    if not graph.inputs:
        raise UsageError("The model has no input for features.", "Give another model.")
    stage, b, (port, *others) = _STAGES[features.kind](features), CheckedBuilder(), graph.inputs
    b.reserve(graph.tensors())
    result = stage.add(b, _begin(b, stage, stage.input_for(port)))
    b.begin(None, "features")
    argument = b.named(_typed_for(b, _shaped_for(b, result, port, stage.is_transposed), port))
    b.inputs += (replace(each, open_axes=()) for each in others)
    copy = include(b, graph, [argument, *b.inputs[1:]])
    whole = b.finish("features", copy.outputs, {})
    ports = dict(zip((*others, *graph.outputs), whole.ports[1:], strict=True))
    return renumbered(inherit(whole, graph, ports))


def features_alone(features: Features, shape: tuple[int, ...]) -> Graph:
    """For one signal of this shape."""
    stage, b = _STAGES[features.kind](features), CheckedBuilder()
    result = stage.add(b, _begin(b, stage, stage.input_like(shape)))
    result = b.transpose(result, (0, 2, 1)) if stage.is_transposed else result
    return renumbered(b.finish("features", [b.convert(result, typed("float32"))], {}))


def _begin(b: CheckedBuilder, stage: FeatureStage, like: Tensor) -> Tensor:
    b.begin(None, "sound" if stage.features.is_sound else "readings")
    b.inputs.append(b.named(like))
    return b.inputs[0]


def _shaped_for(
    b: CheckedBuilder, result: Tensor, port: Tensor, is_usually_transposed: bool
) -> Tensor:
    made, taken = ([size for size in each.shape if size > 1] for each in (result, port))
    if result.size != port.size or (len(taken) > 1 and taken not in (made, made[::-1])):
        raise UsageError(
            f"The features are {list(result.shape[1:])}, and the model takes {port.describe()}.",
            "Give the options with which it was trained.",
        )
    shape_tells = len(taken) > 1 and made != made[::-1]
    is_transposed = taken != made if shape_tells else is_usually_transposed
    if is_transposed:
        result = b.transpose(result, (0, 2, 1))
    return b.apply("RESHAPE", result, indices(port.shape))


def _typed_for(b: CheckedBuilder, result: Tensor, port: Tensor) -> Tensor:
    if port.dtype is not DType.FLOAT32 and not port.is_quantized:
        raise UsageError(
            f"The model takes {port.dtype} with no scale, so features have no meaning for it.",
            "Give a float or a quantised model.",
        )
    return b.convert(result, port)
