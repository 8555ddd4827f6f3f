"""Non-maximum suppression, as LiteRT has it and as ONNX has it."""

from typing import NamedTuple

import numpy as np

from mcutool.ir.graph import DType, Layer, Shape
from mcutool.ir.graph.custom import SuppressionByClassOptions
from mcutool.ir.program import Context, Kernel
from mcutool.ir.program.struct import Input, Output, Scratch
from mcutool.ops.arguments import mapped_options, require_outputs
from mcutool.ops.copy import scalar
from mcutool.ops.detection.boxes import from_centres, from_corners, overlaps, suppress
from mcutool.ops.emitter import Emitter
from mcutool.ops.forms import Form, Reference
from mcutool.ops.movement.rules import one_int
from mcutool.ops.refusal import require
from mcutool.ops.registry import operator

_FLOAT = DType.FLOAT32


class _Candidate(NamedTuple):
    score: np.float32
    box: int
    compared: int
    """How many boxes had been taken when it was last compared with them."""


class _Heap:
    """Equal scores leave in the order of GNU's C++ priority queue, on which LiteRT's depends."""

    def __init__(self) -> None:
        self.entries: list[_Candidate] = []

    def push(self, entry: _Candidate) -> None:
        self.entries.append(entry)
        self._raise(entry, len(self.entries) - 1)

    def pop(self) -> _Candidate:
        entries, hole = self.entries, 0
        best, last = entries[0], entries.pop()
        while (child := 2 * hole + 1) < len(entries):
            if child + 1 < len(entries) and entries[child + 1].score >= entries[child].score:
                child += 1
            entries[hole], hole = entries[child], child
        if entries:
            self._raise(last, hole)
        return best

    def _raise(self, entry: _Candidate, hole: int) -> None:
        while hole and self.entries[parent := (hole - 1) // 2].score < entry.score:
            self.entries[hole], hole = self.entries[parent], parent
        self.entries[hole] = entry


class SoftSuppression(Kernel):
    """With a positive `sigma`, a box that overlaps a taken one loses score and waits again."""

    source = "kernels/detection/soft_suppression.h"

    boxes: Input
    scores: Input
    overlap_limit: Input
    score_limit: Input
    sigma: Input
    indices: Output
    final_scores: Output
    count: Output
    heap: Scratch
    box_count: int
    most: int

    def simulate(self, context: Context) -> None:
        boxes, scores = from_corners(context.read(self.boxes)), context.read(self.scores)
        overlap_limit, score_limit, sigma = (
            context.read(each).flat[0]
            for each in (self.overlap_limit, self.score_limit, self.sigma)
        )
        heap, taken = _Heap(), list[_Candidate]()
        for box in np.flatnonzero(scores > score_limit).tolist():
            heap.push(_Candidate(scores[box], box, 0))
        most = min(self.most, len(heap.entries))
        while heap.entries and len(taken) < most:
            best = heap.pop()
            rivals = [each.box for each in reversed(taken[best.compared :])]
            shares, score = overlaps(boxes[rivals], boxes[best.box]), best.score
            if (shares >= overlap_limit).any():
                continue
            for share in shares if sigma > 0 else ():
                if score > score_limit:
                    score *= np.exp(-0.5 / sigma * share * share)
            # As in LiteRT, even a box that is taken waits again, until it meets itself.
            if score > score_limit:
                heap.push(_Candidate(score, best.box, len(taken)))
            if score == best.score:
                taken.append(best)
        spare = [0] * (self.most - len(taken))
        context.write(self.indices, [each.box for each in taken] + spare)
        context.write(self.final_scores, [each.score for each in taken] + spare)
        context.write(self.count, len(taken))


def _require_scalars(layer: Layer) -> None:
    require(all(each.size == 1 for each in layer.operands[2:]), "its limits must be scalars")


def _soft_shapes(layer: Layer) -> list[Shape]:
    boxes, scores, most = layer.input(0), layer.input(1), one_int(layer, 2, "limit on boxes")
    require(scores.rank == 1 and boxes.shape == (scores.size, 4), "it needs a box for each score")
    require(most >= 0, "its limit on boxes is negative")
    _require_scalars(layer)
    return [(most,), ()] if layer.operator.endswith("V4") else [(most,), (most,), ()]


_SOFT_INPUTS = (_FLOAT, _FLOAT, DType.INT32, _FLOAT, _FLOAT)
_SOFT_NOTE = (
    "The limit on boxes must be constant. Equal scores are in the order of LiteRT on Linux, "
    "which also takes a box with no area again and again."
)


@operator(
    "NON_MAX_SUPPRESSION_V4",
    forms=[Form(_SOFT_INPUTS, DType.INT32, Reference.LITERT)],
    shapes=_soft_shapes,
    note=_SOFT_NOTE,
)
@operator(
    "NON_MAX_SUPPRESSION_V5",
    forms=[Form((*_SOFT_INPUTS, _FLOAT), (DType.INT32, _FLOAT), Reference.LITERT)],
    shapes=_soft_shapes,
    note=_SOFT_NOTE,
)
def lower_soft_suppression(layer: Layer, emit: Emitter) -> None:
    boxes, scores, _, overlap_limit, score_limit, *sigma = map(emit.view, layer.operands)
    require_outputs(layer, DType.INT32, *[_FLOAT] * len(sigma), DType.INT32)
    indices, *final, count = map(emit.view, layer.outputs)
    emit(
        SoftSuppression(
            boxes=boxes,
            scores=scores,
            overlap_limit=overlap_limit,
            score_limit=score_limit,
            sigma=sigma[0] if sigma else scalar(0, _FLOAT),
            indices=indices,
            final_scores=final[0] if final else emit.temporary("scores", _FLOAT, indices.shape),
            count=count,
            heap=emit.temporary("heap", DType.INT32, (scores.size, 3)),
            box_count=scores.size,
            most=indices.size,
        )
    )


class SuppressionByClass(Kernel):
    source = "kernels/detection/suppression_by_class.h"

    boxes: Input
    scores: Input
    overlap_limit: Input
    score_limit: Input
    selected: Output
    count: Output
    taken: Scratch
    batches: int
    classes: int
    box_count: int
    most_taken: int
    is_centred: bool

    def simulate(self, context: Context) -> None:
        given, scores = context.read(self.boxes), context.read(self.scores)
        centred = from_centres(given[..., :2], given[..., 2:])
        boxes = centred if self.is_centred else from_corners(given)
        limit = context.read(self.overlap_limit).item()
        passes = scores > context.read(self.score_limit).item()
        found = [
            (*at, box)
            for at in np.ndindex(self.batches, self.classes)
            for box in suppress(boxes[at[0]], scores[at], passes[at], limit, self.most_taken)
        ]
        context.write(self.selected, 0)
        context.write(self.selected, np.reshape(found, (-1, 3)), np.arange(len(found)))
        context.write(self.count, len(found))


def _most_taken(layer: Layer) -> int:
    most = mapped_options(layer, SuppressionByClassOptions).boxes_per_class
    return min(max(most, 0), layer.input(1).shape[-1])


def _by_class_shapes(layer: Layer) -> list[Shape]:
    boxes, scores = layer.input(0).shape, layer.input(1).shape
    require(len(scores) == 3 and boxes == (*scores[::2], 4), "it needs a box for each score")
    _require_scalars(layer)
    return [(scores[0] * scores[1] * _most_taken(layer), 3), (1,)]


@operator(
    SuppressionByClassOptions.name,
    forms=[Form((_FLOAT,) * 4, (DType.INT64, DType.INT32), Reference.FORMULA)],
    shapes=_by_class_shapes,
    custom=True,
    note="ONNX's NonMaxSuppression: its rows, padded with zeros, and their count. "
    "Among equal scores the lower box comes first.",
)
def lower_suppression_by_class(layer: Layer, emit: Emitter) -> None:
    require_outputs(layer, DType.INT64, DType.INT32)
    boxes, scores, overlap_limit, score_limit = map(emit.view, layer.operands)
    (selected, count), (batches, classes, box_count) = map(emit.view, layer.outputs), scores.shape
    emit(
        SuppressionByClass(
            boxes=boxes,
            scores=scores,
            overlap_limit=overlap_limit,
            score_limit=score_limit,
            selected=selected,
            count=count,
            taken=emit.temporary("boxes", _FLOAT, (_most_taken(layer), 4)),
            batches=batches,
            classes=classes,
            box_count=box_count,
            most_taken=_most_taken(layer),
            is_centred=mapped_options(layer, SuppressionByClassOptions).center_point_box,
        )
    )
