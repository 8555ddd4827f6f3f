"""The arithmetic of ranks and boxes. A box is its top, left, bottom and right, in float32."""

import numpy as np

from mcutool.ir.graph import Array


def descending(values: Array) -> Array:
    """The indices along the last axis, from the largest. Ties keep their order, and NaN is last."""
    return np.argsort(-values if values.dtype.kind == "f" else ~values, kind="stable")


def _least(a: Array, b: Array) -> Array:
    return np.where(a < b, a, b)


def _greatest(a: Array, b: Array) -> Array:
    return np.where(a > b, a, b)


def from_corners(boxes: Array) -> Array:
    """Either pair of opposite corners may be given, in either order."""
    one, other = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([_least(one, other), _greatest(one, other)], axis=-1)


def from_centres(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=-1)


def overlaps(boxes: Array, box: Array) -> Array:
    """The intersection over the union of each box with one. Zero if either has no area."""
    areas, area = (np.prod(each[..., 2:] - each[..., :2], axis=-1) for each in (boxes, box))
    sides = _least(boxes[..., 2:], box[2:]) - _greatest(boxes[..., :2], box[:2])
    shared = np.prod(sides, axis=-1)
    meets = (sides > 0).all(axis=-1) & (areas > 0) & (area > 0)
    return np.where(meets, shared / (areas + area - shared), 0)


def suppress(boxes: Array, scores: Array, passes: Array, threshold: float, most: int) -> list[int]:
    """Takes the boxes that pass from the best down, unless one overlaps a taken one by more."""
    order, taken = descending(scores), list[int]()
    waiting = order[passes[order]]
    while waiting.size and len(taken) < most:
        best, waiting = waiting[0], waiting[1:]
        taken.append(int(best))
        waiting = waiting[~(overlaps(boxes[waiting], boxes[best]) > threshold)]
    return taken
