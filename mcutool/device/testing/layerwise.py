"""Follows an inference on a device, and finds the first layer that differs from the simulator."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from mcutool.backend.plan import Plan
from mcutool.codegen import csyntax
from mcutool.codegen.table import Table
from mcutool.device.harness.debugger import MOST_CHECKED_BYTES, Breakpoint, Debugger
from mcutool.device.harness.digest import digest
from mcutool.device.testing.mismatches import Mismatch, find_mismatch
from mcutool.device.testing.verdict import HiddenLayer
from mcutool.ir.graph import Array, Graph, Layer, Origin
from mcutool.ir.graph.squash import subnet_of
from mcutool.ir.program import Boundary, Storage
from mcutool.sim.compare import differing, tolerance_for
from mcutool.sim.trace import Piece, Result, Trace


class LayerChecker:
    def __init__(self, plan: Plan) -> None:
        entries = enumerate(Table.of(plan.program).entries)
        self._entries = {entry.step: number for number, entry in entries if not entry.is_control}
        self._positions = dict(plan.offsets)
        position = plan.arena_bytes
        for view in plan.program.results:
            if view.buffer.storage is Storage.EXTERNAL:
                self._positions[view.buffer] = position
            position += view.nbytes

    def first_mismatch(self, debugger: Debugger, trace: Trace, sample: int) -> Mismatch | None:
        """The earliest layer to differ. Its inputs were right, so the fault is its own."""
        tolerances = {result: tolerance_for(result.values) for result in trace.results}
        pieces = [part for piece in trace.pieces for part in _parts(piece)]
        pending = [(piece, self._breakpoint(piece, tolerances[piece.result])) for piece in pieces]
        culprit: Piece | None = None
        actual: dict[Result, Array] = {}
        while (failed := debugger.run_to_failure([each for _, each in pending])) is not None:
            (piece, failure), pending = pending[failed], pending[failed + 1 :]
            result = piece.result
            if debugger.has_ended:
                runs = np.array([result.earlier_runs])
                name = f"the number of runs that make {result.tensor.name}"
                return _layer_mismatch(piece, runs, runs + 1, name, sample)
            values = actual.setdefault(result, result.values.copy())
            data = debugger.read_memory(failure.position, failure.size)
            _part_of(values, piece)[:] = np.frombuffer(data, values.dtype)
            # A digest of floats may fail though they are within tolerance.
            if culprit is None and differing(values, result.values).any():
                culprit = piece
                pending = [each for each in pending if each[0].result is result]
        if culprit is None:
            return None
        result = culprit.result
        return _layer_mismatch(culprit, actual[result], result.values, result.tensor.name, sample)

    def _breakpoint(self, piece: Piece, tolerance: float) -> Breakpoint:
        position = self._positions[piece.buffer] + piece.offset
        expected = digest(_part_of(piece.result.values, piece), tolerance)
        return Breakpoint(
            piece.call, self._entries[piece.step], position, len(piece.span), expected
        )


def _parts(piece: Piece) -> Iterator[Piece]:
    for start in range(0, len(piece.span), MOST_CHECKED_BYTES):
        span = piece.span[start : start + MOST_CHECKED_BYTES]
        yield replace(piece, span=span, offset=piece.offset + start)


def _part_of(values: Array, piece: Piece) -> Array:
    first, end = piece.span.start // values.itemsize, piece.span.stop // values.itemsize
    return values.reshape(-1)[first:end]


def _layer_mismatch(
    piece: Piece, actual: Array, expected: Array, name: str, sample: int
) -> Mismatch | None:
    layers = tuple(dict.fromkeys(piece.step.origins + piece.result.layer.origins))
    kernel = csyntax.identifier(type(piece.step.routine))
    return find_mismatch(actual, expected, sample, "layer", name, layers=layers, kernel=kernel)


def coverage(
    graph: Graph, plan: Plan, ran: Collection[Layer]
) -> tuple[tuple[Origin, ...], tuple[HiddenLayer, ...]]:
    """Divides the model's layers into compared and hidden ones. Those in `ran` gave a result."""
    ends = [item for item in plan.program.body if isinstance(item, Boundary) and item.is_end]
    kept = {origin for end in ends for origin in end.layer.origins}
    visible = {origin for end in ends if end.ports for origin in _stored_origin(end.layer)}
    compared = {origin for layer in ran for origin in _stored_origin(layer)}
    # A squashed layer reaches the program only if it is external. Any other is inlined.
    subnets = (subnet_of(layer) for layer in graph.layers if kept.intersection(layer.origins))
    external = {each for subnet in subnets if subnet for each in _by_origin(subnet)}

    def hide(origin: Origin, layer: Layer) -> HiddenLayer:
        if origin in external:
            return HiddenLayer(origin, "external")
        if all(tensor.dtype.is_opaque for tensor in layer.outputs):
            return HiddenLayer(origin, "no result")
        if origin in visible:
            return HiddenLayer(origin, "not run")
        return HiddenLayer(origin, "fused" if origin in kept else "removed")

    layers = {o: each for o, each in _by_origin(graph).items() if o in kept or not subnet_of(each)}
    hidden = (hide(origin, layers[origin]) for origin in sorted(layers.keys() - compared))
    return tuple(sorted(compared)), tuple(hidden)


def _by_origin(graph: Graph) -> dict[Origin, Layer]:
    return {o: layer for each in graph.walk() for layer in each.layers for o in layer.origins}


def _stored_origin(layer: Layer) -> list[Origin]:
    """Of fused layers, the one whose result is stored. Passes may add a suffix to its name."""
    named = [o for o in layer.origins if f"{layer.name} (".startswith(f"{o.name} (")]
    return sorted(named or layer.origins)[-1:]
