"""Builds WHILE layers that count their rounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import DType, Graph, Layer, Tensor
from mcutool.ir.graph.control import WhileOptions
from mcutool.ir.graph.options import AddOptions, MulOptions
from mcutool.ir.graph.tensor import constant
from mcutool.ops.graph_builder import GraphBuilder
from mcutool.ops.refusal import UnsupportedLayerError

_TRUTH = Tensor("again", DType.BOOL, ())


def parameters_like(arguments: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(Tensor(t.name or "parameter", t.dtype, t.shape, t.quantization) for t in arguments)


class LoopBuilder:
    """A loop in the making. Add its body's layers to `body`, and then call `finish`."""

    def __init__(
        self, body: GraphBuilder, carried: Sequence[Tensor], invariants: Sequence[Tensor]
    ) -> None:
        self.counter = Tensor("round", DType.INT32, ())
        self.carried, self.invariants = parameters_like(carried), parameters_like(invariants)
        """As the body sees them."""
        self._body, self._first, self._fixed = body, carried, invariants

    def finish(
        self,
        outer: GraphBuilder,
        name: str,
        count: Tensor | None,
        carried: Sequence[Tensor],
        stacked: Sequence[Tensor] = (),
        conditions: tuple[Tensor, Tensor] | None = None,
    ) -> list[Tensor]:
        """Gives the last values of `carried`, and then the values of `stacked` from every round.

        It ends after `count` rounds, or sooner if a condition is false: the one before the first
        round, and then the one from the body.
        """
        body = self._body
        if stacked and (conditions or not (count and count.is_constant)):
            raise UnsupportedLayerError("the length of its outputs depends on the data")
        following = body.apply("ADD", self.counter, constant(1), options=AddOptions())
        # Each value that goes round: before the loop, and before and after a round.
        values = [(constant(0), self.counter, following)]
        values += zip(self._first, self.carried, map(body.copy, carried), strict=True)
        values += (self._stack(outer, each, count.values().item()) for each in stacked if count)
        results = len(values)
        values += zip(self._fixed, self.invariants, self.invariants, strict=True)
        if count and not count.is_constant:
            (limit,) = parameters_like([count])
            values.append((count, limit, limit))
        if conditions:
            values.append((conditions[0], replace(_TRUTH), body.copy(conditions[1])))
        first, before, after = zip(*values, strict=True)
        options = WhileOptions(
            cond_subgraph=_condition(f"{name}_condition", first, count, bool(conditions)),
            body_subgraph=Graph(f"{name}_body", before, after, tuple(body.layers)),
        )
        layer = Layer("WHILE", first, parameters_like(first), options, outer.origins)
        return list(outer.add(layer)[1:results])

    def _stack(self, outer: GraphBuilder, row: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        body, shape = self._body, (count, *row.shape)
        zero = replace(row, name="zero").with_values(0)
        empty = outer.apply("FILL", constant(shape), zero, like=row)
        (before,) = parameters_like([empty])
        axis = constant(np.arange(len(shape)) == 0)
        start = body.apply("MUL", self.counter, axis, options=MulOptions())
        widened = body.apply("RESHAPE", row, constant((1, *row.shape)))
        return empty, before, body.apply("DYNAMIC_UPDATE_SLICE", before, widened, start)


def _condition(name: str, first: Sequence[Tensor], count: Tensor | None, has_truth: bool) -> Graph:
    builder, inputs = GraphBuilder(), parameters_like(first)
    limit = count or constant(DType.INT32.limits[1])
    limit = limit if limit.is_constant else inputs[-1 - has_truth]
    verdict = builder.apply("LESS", inputs[0], limit, like=_TRUTH)
    if has_truth:
        verdict = builder.apply("LOGICAL_AND", verdict, inputs[-1])
    return Graph(name, inputs, (verdict,), tuple(builder.layers))
