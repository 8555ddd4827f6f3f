"""Makes one graph that serves both inference and training.

After the model's own inputs it takes a target and whether to train, and after its output it gives
the loss. The forward pass always runs, on the trained weights. The rest is one branch of an IF.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mcutool.ir.graph import DType, Graph, Layer, Origin, Tensor
from mcutool.ir.graph.control import IfOptions
from mcutool.ir.graph.graph import Signature
from mcutool.ir.graph.options import SoftmaxOptions
from mcutool.ir.graph.role import Role
from mcutool.ops.learning.update import UpdateOptions
from mcutool.ops.registry import operator_for
from mcutool.options.training import Training
from mcutool.support.errors import UnsupportedError
from mcutool.transforms.passes.dead import remove_dead_layers
from mcutool.transforms.training.ending import Scores, restoring_layers, scores_of
from mcutool.transforms.training.gradients import backward
from mcutool.transforms.training.layout import StateLayout
from mcutool.transforms.training.lifting import lift
from mcutool.transforms.training.selection import choose


@dataclass(frozen=True)
class Trainable:
    graph: Graph
    """The graph to compile."""
    target: Tensor
    """An int32 label for each row of the output, or a float for each of its elements."""
    layers: tuple[Origin, ...]
    """The layers that are trained."""
    layout: StateLayout
    forward: Graph
    """The model with its head in float, and the weights from which training starts."""
    replaced: frozenset[bytes]
    """The trained layers' weights, as the model's file has them."""

    def trained_model(self, checkpoint: bytes) -> Graph:
        """An ordinary model that computes just what an inference did when this was saved.

        The head stays in float, as its old scales need not suit its new weights.
        """
        self.require_writable()
        weights = self.layout.weights_in(checkpoint)
        constants = {start: replace(start, data=values) for start, values in weights.items()}
        layers = _reading(self.forward.layers, constants)
        signatures = tuple(filter(self._holds_after_training, self.forward.signatures))
        return replace(self.forward, layers=layers, signatures=signatures)

    def _holds_after_training(self, signature: Signature) -> bool:
        """Another entry point with a copy of the old weights would disagree with the new ones."""
        graphs = signature.graph.walk() if signature.graph else ()
        return not any(
            tensor.data is not None and tensor.data.tobytes() in self.replaced
            for graph in graphs
            for tensor in graph.tensors()
        )

    def require_writable(self) -> None:
        for layer in (layer for graph in self.forward.walk() for layer in graph.layers):
            if operator_for(layer).internal:
                raise UnsupportedError(
                    f"A trained model cannot be written with {layer.label}, "
                    "which calls a function of yours or has a size that depends on data.",
                    "Train it through the C API, and keep its checkpoint.",
                )


def make_trainable(model: Graph, resolved: Graph, training: Training) -> Trainable:
    """`resolved` is `model` with final shapes. No pass may yet have merged or moved its weights."""
    output = sole_output(resolved)
    chosen = choose(resolved, training)
    lifted = lift(resolved, chosen)
    scores = scores_of(lifted, training)
    layout = StateLayout.of(model, lifted.trained, training)
    target = _target(scores, training)
    learning = _learning(_reading(lifted.head, layout.weights), scores, target, layout, training)

    ending = restoring_layers(lifted, output, scores, training.loss)
    layers = (*lifted.frozen, *lifted.head, *ending)
    forward = remove_dead_layers(replace(resolved, layers=layers))
    is_training = Tensor("is training", DType.BOOL, (1,), role=Role.TRAINING_MODE)
    loss = replace(learning.outputs[0], role=Role.TRAINING_LOSS)
    no_loss = learning.outputs[0].with_values([0])
    branches = IfOptions(
        then_subgraph=learning, else_subgraph=Graph("inference", learning.inputs, (no_loss,), ())
    )
    origins = tuple(origin for layer in chosen for origin in layer.origins)
    choice = Layer("IF", (is_training, *learning.inputs), (loss,), branches, origins)
    graph = replace(
        forward,
        inputs=(*forward.inputs, target, is_training),
        outputs=(*forward.outputs, loss),
        layers=(*_reading(forward.layers, layout.weights), choice),
    )
    weights = (tensor.data for layer in chosen for tensor in layer.operands)
    replaced = frozenset(data.tobytes() for data in weights if data is not None)
    return Trainable(graph, target, origins, layout, forward, replaced)


def sole_output(graph: Graph) -> Tensor:
    if len(graph.outputs) != 1:
        names = ", ".join(repr(tensor.name) for tensor in graph.outputs)
        raise UnsupportedError(
            f"Training needs a model with one output, and this has {names or 'none'}.",
            "Export it with only the output to train.",
        )
    return graph.outputs[0]


def _reading(layers: Sequence[Layer], others: Mapping[Tensor, Tensor]) -> tuple[Layer, ...]:
    return tuple(layer.reading(others) for layer in layers)


def _target(scores: Scores, training: Training) -> Tensor:
    dtype, shape = DType.FLOAT32, scores.tensor.shape
    if training.loss == "cross-entropy" and not training.one_hot:
        dtype, shape = DType.INT32, (scores.tensor.size // shape[-1],)
    return Tensor("target", dtype, shape, role=Role.TRAINING_TARGET)


def _learning(
    head: Sequence[Layer], scores: Scores, target: Tensor, layout: StateLayout, training: Training
) -> Graph:
    """The loss, the backward pass and the update. Its inputs are what these read of the rest."""
    origins = head[-1].origins
    loss = Tensor("loss", DType.FLOAT32, (1,))
    seed = Tensor("loss (gradient)", DType.FLOAT32, scores.tensor.shape)
    operator, options = (
        ("SQUARED_ERROR", None)
        if training.loss == "mse"
        else ("CROSS_ENTROPY", SoftmaxOptions(beta=scores.beta))
    )
    layers = (
        Layer(operator, (scores.tensor, target), (loss, seed), options, origins),
        *backward(head, {scores.tensor: seed}, layout.sums),
        Layer(
            "UPDATE_WEIGHTS",
            (
                layout.all_weights,
                layout.all_sums,
                layout.pending,
                layout.corrections,
                layout.moments,
            ),
            (),
            UpdateOptions(learning_rate=training.learning_rate, batch=training.batch),
            origins,
        ),
    )
    made = {tensor for layer in layers for tensor in layer.outputs}
    read = dict.fromkeys(tensor for layer in layers for tensor in layer.operands)
    inputs = (t for t in read if not (t in made or t.is_constant or t.is_variable))
    return Graph("training", tuple(inputs), (loss,), layers)
