"""Chooses what to train, and finds the layers that it reaches."""

from collections.abc import Collection, Sequence

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.options.training import Training
from mcutool.support.errors import UsageError

# The inputs that are weights, and those that are biases. A layer that has no gradient is listed
# too, so that it is refused by name and not passed over.
_DENSE = (1,), (2,)
_PARAMETERS: dict[str, tuple[Sequence[int], Sequence[int]]] = {
    "FULLY_CONNECTED": _DENSE,
    "CONV_2D": _DENSE,
    "DEPTHWISE_CONV_2D": _DENSE,
    "GRU": ((1, 3), (2, 4)),
    "TRANSPOSE_CONV": ((1,), (3,)),
    "BATCH_MATMUL": ((1,), ()),
    "SVDF": ((1, 2), (3,)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (range(1, 9), range(12, 16)),
}


def choose(graph: Graph, training: Training) -> dict[Layer, list[Tensor]]:
    """The last layers that have weights, each with the tensors of it to train."""
    stored = {layer.outputs[0] for layer in graph.layers if widens_a_constant(layer)}

    def parameters(layer: Layer, biases_only: bool) -> list[Tensor]:
        weights, biases = _PARAMETERS.get(layer.operator, ((), ()))
        inputs = map(layer.optional_input, biases if biases_only else (*weights, *biases))
        return [tensor for tensor in inputs if tensor and (tensor.is_constant or tensor in stored)]

    weighted = [layer for layer in graph.layers if parameters(layer, biases_only=False)]
    if training.last > len(weighted):
        raise UsageError(
            f"Cannot train the last {training.last} of the model's layers that have weights: "
            f"it has {len(weighted)}.",
            f"Train at most {len(weighted)}." if weighted else "Give a model that has some.",
        )
    chosen = {
        layer: parameters(layer, training.biases_only) for layer in weighted[-training.last :]
    }
    for layer, tensors in chosen.items():
        if not tensors:
            raise UsageError(f"{layer.label} has no bias to train.", "Train its weights too.")
    return chosen


def widens_a_constant(layer: Layer) -> bool:
    """Converters store small weights for a float layer this way."""
    return layer.operator == "DEQUANTIZE" and layer.input(0).is_constant


def downstream(graph: Graph, first: Collection[Layer]) -> list[Layer]:
    """These layers and all that depend on them, in order."""
    reached: list[Layer] = []
    written: set[Tensor] = set()
    for layer in graph.layers:
        if layer in first or not written.isdisjoint(layer.operands):
            reached.append(layer)
            written.update(layer.outputs)
    return reached
