"""Applies rewrite rules until none has more to say.

A rule looks at one layer and at those that feed it, and offers other layers that write the same
tensors. It never rewires the graph, so the order of execution and the graph's inputs and outputs
cannot change. Rules see only layers that lower without a refusal, and a patch is taken only if its
own layers do: a rule need not guard against a malformed layer, and cannot hide or cause a refusal.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ops.registry import find_operator
from mcutool.transforms.evaluation import can_lower


@dataclass(frozen=True)
class Patch:
    """Layers to run in the place of one. Those that only fed the old one go with it."""

    layers: tuple[Layer, ...]
    fused: tuple[Layer, ...] = ()
    """Layers whose work the new ones take on, and whose origins they will name too."""


class RuleContext:
    """What a rule may ask about the graph round its layer."""

    def __init__(self, graph: Graph, may_round: bool) -> None:
        self.may_round = may_round
        """Whether a patch may round floats otherwise than the layers that it replaces."""
        self._reads = Counter(tensor for layer in graph.layers for tensor in layer.operands)
        self._reads.update(graph.outputs)
        self._producers: dict[Tensor, Layer] = {}

    def producer(self, tensor: Tensor, *operators: str) -> Layer | None:
        """The layer that writes `tensor`, if it is one of `operators` and rules may touch it."""
        layer = self._producers.get(tensor)
        return layer if layer and layer.operator in operators else None

    def is_shared(self, tensor: Tensor) -> bool:
        """Whether it is read more than once. Being an output of the graph counts as a read."""
        return self._reads[tensor] > 1


Rule = Callable[[Layer, RuleContext], Patch | None]


def rewrite(graph: Graph, rules: Sequence[Rule], may_round: bool = False) -> Graph:
    """Where several rules apply, the first wins. The rules must not undo one another."""
    while (swept := _Rewriter(graph, rules, may_round).run()) != graph.layers:
        graph = replace(graph, layers=swept)
    return graph


class _Rewriter(RuleContext):
    """One walk in execution order.

    A patch's layers are looked at next, so a change travels the whole graph in one sweep. Another
    is needed only because a tensor that was shared may be so no longer.
    """

    def __init__(self, graph: Graph, rules: Sequence[Rule], may_round: bool) -> None:
        super().__init__(graph, may_round)
        self._rules = rules
        self._pending = list(reversed(graph.layers))
        self._placed: dict[Layer, None] = {}

    def run(self) -> tuple[Layer, ...]:
        while self._pending:
            layer = self._pending.pop()
            if not is_rewritable(layer):
                self._placed[layer] = None
            elif new := self._replacement(layer):
                self._pending += reversed(new)
                self._reads.update(tensor for each in new for tensor in each.operands)
                self._release(layer)
            else:
                self._placed[layer] = None
                self._producers.update(dict.fromkeys(layer.outputs, layer))
        return tuple(self._placed)

    def _replacement(self, layer: Layer) -> list[Layer] | None:
        for rule in self._rules:
            if patch := rule(layer, self):
                new = [_credited(each, layer, patch.fused) for each in patch.layers]
                if all(map(is_rewritable, new)):
                    return new
        return None

    def _release(self, layer: Layer) -> None:
        """Forgets the reads of a layer that has gone, and drops what nothing else needs."""
        released = list(layer.operands)
        while released:
            tensor = released.pop()
            self._reads[tensor] -= 1
            producer = self._producers.get(tensor)
            if producer and not any(self._reads[output] for output in producer.outputs):
                del self._placed[producer]
                for output in producer.outputs:
                    del self._producers[output]
                released += producer.operands


def _credited(new: Layer, old: Layer, fused: Sequence[Layer]) -> Layer:
    origins = set(new.origins or old.origins).union(*(layer.origins for layer in fused))
    return replace(new, origins=tuple(sorted(origins)))


_VERDICTS: WeakKeyDictionary[Layer, bool] = WeakKeyDictionary()
"""Layers are immutable, so each is lowered on trial once, however many sweeps it lasts."""


def is_rewritable(layer: Layer) -> bool:
    if layer not in _VERDICTS:
        operator = find_operator(layer)
        _VERDICTS[layer] = (
            operator is not None
            and not operator.internal
            and not layer.has_effects
            # Lowering skips a layer with an empty result, so a trial would prove nothing.
            and all(tensor.size for tensor in (*layer.operands, *layer.outputs))
            and can_lower(layer)
        )
    return _VERDICTS[layer]
