"""STFT and DFT. ONNX has a last axis of two for the real and the imaginary part."""

import numpy as np

from mcutool.frontend import framing
from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts, normalized
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import Tensor
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.transforms.axes import inverse, with_last


def _real_signal(node: Node, b: OnnxBuilder) -> OnnxValue:
    if node.x.shape[-1] != 1 or node.get("inverse"):
        raise UnsupportedLayerError("only forward transforms of real signals are supported")
    return b.reshape(node.x, node.x.shape[:-1])


def _with_parts(node: Node, b: OnnxBuilder, bins: Tensor, length: int) -> OnnxValue:
    """The parts are stored one after the other, and the bins stay on the last axis but one."""
    real, imaginary = (OnnxValue.of(framing.part_of(b, each, bins)) for each in ("REAL", "IMAG"))
    if not node.get("onesided") and length > 2:  # The other half is the conjugate, mirrored.
        mirrored, axis = np.arange((length - 1) // 2, 0, -1), bins.rank - 1
        upper_real = b.take(real, mirrored, axis)
        upper_imaginary = b.elementwise("NEG", b.take(imaginary, mirrored, axis))
        real = b.concatenate([real, upper_real], axis)
        imaginary = b.concatenate([imaginary, upper_imaginary], axis)
    joined = b.concatenate([b.widened(each, bins.rank + 1) for each in (real, imaginary)], 0)
    return joined.transposed(with_last(range(joined.rank), 0))


@converts("STFT", folds=False)
def _short_time(node: Node, b: OnnxBuilder) -> OnnxValue:
    # PyTorch has written a signal with no axis for its parts.
    signal = b.arranged(node.x if node.x.rank == 2 else _real_signal(node, b))
    window = node.constant(2, "window") if node.optional(2) else None
    step = node.constant(1, "step").item()
    size = node.constant(3, "frame length").item() if window is None else window.size
    require(step > 0 and 0 < size <= signal.shape[-1], "its frames do not fit in its signal")
    bins = framing.transform(b, framing.frames_of(b, signal, size, step), window, size)
    return _with_parts(node, b, bins, size)


@converts("DFT", folds=False)
def _fourier(node: Node, b: OnnxBuilder) -> OnnxValue:
    axis = normalized((node.listed(2, "axis") or [-2])[0], node.x.rank)
    signal = _real_signal(node, b)
    order = with_last(range(signal.rank), axis)
    length = node.constant(1, "length").item() if node.optional(1) else signal.shape[axis]
    bins = framing.transform(b, b.arranged(signal, order), None, length)
    return _with_parts(node, b, bins, length).transposed((*inverse(order), signal.rank))
