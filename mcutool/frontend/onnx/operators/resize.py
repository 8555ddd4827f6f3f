"""Resize, by the resizing operators where they read the same pixels, and otherwise by gathers."""

import functools
import math
from collections.abc import Callable

import numpy as np

from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.file import UNSTATED_ROUNDING
from mcutool.frontend.onnx.node import Node, converts, normalized
from mcutool.frontend.onnx.operators.windows import from_image, image_of
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.frontend.types import indices
from mcutool.ir.graph import Array
from mcutool.ir.graph.options import ResizeBilinearOptions, ResizeNearestNeighborOptions
from mcutool.ops.movement.resize import bilinear_places, nearest_indices
from mcutool.ops.refusal import UnsupportedLayerError

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
    UNSTATED_ROUNDING: np.floor,
}
_CONVENTIONS = ((False, False), (False, True), (True, False))
"""The values of align_corners and half_pixel_centers that the operators take."""


@converts("Resize", folds=False)
def _resize(node: Node, b: OnnxBuilder) -> OnnxValue:
    # Each of these matters in some modes only.
    node.ignore("extrapolation_value", "cubic_coeff_a", "nearest_mode", "exclude_outside")
    if node.get("coordinate_transformation_mode") in ("tf_crop_and_resize", "tf_half_pixel_for_nn"):
        raise UnsupportedLayerError("TensorFlow's coordinate transformations are not supported")
    x, mode, scales = node.x, node.get("mode"), _scales(node)
    if node.get("antialias") and mode != "nearest" and min(scales) < 1:
        raise UnsupportedLayerError("antialiasing is not supported")
    places = {
        axis: _places(node, x.shape[axis], node.shape[axis], scale)
        for axis, scale in enumerate(scales)
        if scale != 1 or x.shape[axis] != node.shape[axis]
    }
    if mode == "nearest":
        shrinks_unevenly = any(scales[a] < 1 and np.any(each % 1) for a, each in places.items())
        if shrinks_unevenly and node.get("nearest_mode") == UNSTATED_ROUNDING:
            # onnxruntime rounds up, and PyTorch down.
            raise UnsupportedLayerError("runtimes differ on how it shrinks before opset 11")
        rounded = _ROUNDINGS[node.get("nearest_mode")]
        places = {axis: rounded(each) for axis, each in places.items()}
    if mode != "cubic":
        places = {axis: each.clip(0, x.shape[axis] - 1) for axis, each in places.items()}
        if result := _by_operator(b, x, places, is_nearest=mode == "nearest"):
            return result
    for axis, each in places.items():
        is_nearest = mode == "nearest"
        x = b.take(x, each.astype(int), axis) if is_nearest else _blend(node, b, x, each, axis)
    return x


def _scales(node: Node) -> list[float]:
    """For every axis. With `sizes`, they follow from those."""
    axes = [normalized(axis, node.x.rank) for axis in node.get("axes") or range(node.x.rank)]
    policy, sizes = node.get("keep_aspect_ratio_policy", "stretch"), node.listed(3, "sizes")
    if sizes:
        given = [size / node.x.shape[axis] for axis, size in zip(axes, sizes, strict=True)]
        if policy != "stretch":
            given = [(min if policy == "not_larger" else max)(given)] * len(given)
    else:
        given = node.constant(2, "scales").tolist()
    by_axis = dict(zip(axes, given, strict=True))
    return [by_axis.get(axis, 1.0) for axis in range(node.x.rank)]


def _places(node: Node, extent: int, size: int, scale: float) -> Array:
    """Where each output lies in the input. Ties fall as in onnxruntime, which uses float32."""
    steps, factor = np.arange(size, dtype=np.float32), np.float32(scale)
    centred = (steps + 0.5) / factor - 0.5
    convention = node.get("coordinate_transformation_mode")
    known = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + extent / 2 * (1 - size / (extent * scale)),
        "pytorch_half_pixel": centred * (size > 1),
        "align_corners": steps * (extent - 1) / max(size - 1, 1),
        "asymmetric": steps / factor,
    }
    if convention not in known:
        raise UnsupportedLayerError(
            f"the coordinate transformation {convention!r} is not supported"
        )
    if convention == "align_corners" and not math.isclose(extent * scale, size, rel_tol=1e-6):
        # ONNX's own reference divides by the size before it is rounded, and runtimes after.
        raise UnsupportedLayerError("with align_corners, its scales must give whole sizes")
    return np.asarray(known[convention])


def _by_operator(
    b: OnnxBuilder, x: OnnxValue, places: dict[int, Array], is_nearest: bool
) -> OnnxValue | None:
    if x.rank not in (3, 4) or min(places, default=0) < 2:
        return None
    locate = nearest_indices if is_nearest else bilinear_places
    for corners, centres in _CONVENTIONS:
        if all(
            np.allclose(locate(x.shape[axis], len(each), corners, centres), each, 1e-6, 1e-6)
            for axis, each in places.items()
        ):
            sizes = [len(places[a]) if a in places else x.shape[a] for a in range(2, x.rank)]
            kind = ResizeNearestNeighborOptions if is_nearest else ResizeBilinearOptions
            result = b.apply(
                "RESIZE_NEAREST_NEIGHBOR" if is_nearest else "RESIZE_BILINEAR",
                image_of(b, x if is_nearest else b.plain(x)),
                indices([1, *sizes][-2:]),
                options=kind(align_corners=corners, half_pixel_centers=centres),
            )
            return from_image(result, x.rank)
    return None


def _blend(node: Node, b: OnnxBuilder, x: OnnxValue, places: Array, axis: int) -> OnnxValue:
    """A weighted sum of the two or four nearest inputs along one axis."""
    if not x.dtype.is_float:
        raise UnsupportedLayerError(f"this interpolation of {x.dtype} is not supported")
    is_cubic = node.get("mode") == "cubic"
    taps = np.floor(places) + (np.arange(-1, 3) if is_cubic else np.arange(2))[:, None]
    far = np.abs(taps - places)
    weights, inside = 1 - far, taps.clip(0, x.shape[axis] - 1)
    if is_cubic:  # Keys' kernel.
        a = node.get("cubic_coeff_a")
        weights = (far - 1) * np.where(far <= 1, (a + 2) * far**2 - far - 1, a * (far - 2) ** 2)
        if node.get("exclude_outside"):
            weights *= inside == taps
            weights /= weights.sum(axis=0)
    shape = (-1, *[1] * (x.rank - axis - 1))
    terms = (
        b.elementwise("MUL", b.take(x, chosen.astype(int), axis), weight.reshape(shape))
        for chosen, weight in zip(inside, weights, strict=True)
    )
    return functools.reduce(functools.partial(b.elementwise, "ADD"), terms)
