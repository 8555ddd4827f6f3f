"""Matrix products."""

import math
import re
from collections.abc import Sequence

import numpy as np

from mcutool.frontend import linear
from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.node import Node, converts
from mcutool.frontend.onnx.operators.activations import scaled
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.frontend.weights import Weights
from mcutool.ir.graph import Array, DType, Tensor
from mcutool.ir.graph.options import Activation, BatchMatMulOptions
from mcutool.ops.refusal import UnsupportedLayerError
from mcutool.transforms.axes import with_last

_MATMUL_RANK = 5
"""The most that other runtimes take."""


def weights_of(value: OnnxValue) -> Weights:
    """Quantised ones keep their integers, if each output channel, the first axis, has one scale."""
    if not value.is_constant:
        raise UnsupportedLayerError("its weights must be constant")
    tensor = value.tensor
    if value.is_dequantized and tensor.dtype in (DType.INT4, DType.INT8, DType.UINT8, DType.INT16):
        scales, zeros = map(value.view, tensor.scales_and_zeros())
        if not any(np.ptp(each.reshape(len(each), -1), 1).any() for each in (scales, zeros)):
            return Weights(value.view(tensor.values()), tensor.dtype, (scales, zeros))
    return Weights(value.array, None)


def epilogue_of(x: OnnxValue, bias: Array | None) -> linear.Epilogue:
    if x.dtype is not DType.FLOAT32:
        raise UnsupportedLayerError(f"the type {x.dtype} is not supported")
    return linear.Epilogue(bias, Activation.NONE, Tensor("", x.dtype, ()))


def _dense(b: OnnxBuilder, x: OnnxValue, matrix: OnnxValue, bias: Array | None) -> OnnxValue:
    order = with_last(x.order, x.rank - 1)
    weights = weights_of(matrix.transposed((1, 0)))
    return OnnxValue.of(linear.dense(b, b.arranged(x, order), weights, epilogue_of(x, bias)), order)


def _swapped(x: OnnxValue) -> OnnxValue:
    return x.transposed(with_last(range(x.rank), x.rank - 2))


def matmul(b: OnnxBuilder, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    """Of operands with two axes or more."""
    if y.is_constant and y.rank == 2:
        return _dense(b, x, y, None)
    if x.is_constant and x.rank == 2:
        return _swapped(_dense(b, _swapped(y), _swapped(x), None))
    x, y = (b.widened(b.plain(each), max(x.rank, y.rank)) for each in (x, y))
    if x.rank > _MATMUL_RANK and x.shape[:-2] == y.shape[:-2]:
        flat = (b.reshape(each, (-1, *each.shape[-2:])) for each in (x, y))
        return b.reshape(matmul(b, *flat), (*x.shape[:-1], y.shape[-1]))
    natural = range(x.rank)
    # The kernel reads rows of the left operand and columns of the right, and turns either itself.
    is_turned = not y.is_in(natural)
    product = b.apply(
        "BATCH_MATMUL",
        b.arranged(x),
        b.arranged(_swapped(y) if is_turned else y),
        options=BatchMatMulOptions(adjoint_rhs=is_turned),
    )
    return OnnxValue.of(product)


@converts("MatMul")
def _matmul(node: Node, b: OnnxBuilder) -> OnnxValue:
    x, y = node.operands
    y = b.reshape(y, (y.size, 1)) if y.rank == 1 else y
    return b.reshape(matmul(b, b.widened(x, max(x.rank, 2)), y), node.shape)


@converts("Gemm")
def _gemm(node: Node, b: OnnxBuilder) -> OnnxValue:
    x = _swapped(node.input(0)) if node.get("transA") else node.input(0)
    y = _swapped(node.input(1)) if node.get("transB") else node.input(1)
    alpha, beta, bias = node.get("alpha"), node.get("beta"), node.optional(2)
    is_row = bias and bias.is_constant and math.prod(bias.shape[:-1]) == 1
    if bias and is_row and y.is_constant and alpha == 1:
        return _dense(b, x, y, np.broadcast_to(beta * bias.array.ravel(), y.shape[1]))
    result = scaled(b, matmul(b, x, y), alpha)
    return b.elementwise("ADD", result, scaled(b, bias, beta)) if bias and beta else result


@converts("Einsum", folds=False)
def _einsum(node: Node, b: OnnxBuilder) -> OnnxValue:
    subscripts, result = _subscripts(node.get("equation"), [each.rank for each in node.operands])
    (letters, x), *others = zip(subscripts, node.operands, strict=True)
    for place, (theirs, y) in enumerate(others):
        later = result + "".join(each for each, _ in others[place + 1 :])
        letters, x = _contract(
            b,
            *_summed(b, letters, x, later + theirs),
            *_summed(b, theirs, y, later + letters),
            later,
        )
    letters, x = _summed(b, letters, x, result)
    return x.transposed([letters.index(each) for each in result])


def _subscripts(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """A letter for each axis of each operand, and of the result. Digits stand for an ellipsis."""
    left, arrow, right = re.sub(r"\s", "", equation).partition("->")
    terms = []
    for term, rank in zip(left.split(","), ranks, strict=True):
        terms.append(term.replace("...", "9876543210"[10 - (rank - len(term) + 3) :]))
        if len(set(terms[-1])) != rank:
            raise UnsupportedLayerError("diagonals are not supported")
    joined = "".join(terms)
    spread = "".join(sorted(set(filter(str.isdigit, joined)), reverse=True))
    single = "".join(sorted(each for each in joined if each.isalpha() and joined.count(each) == 1))
    return terms, right.replace("...", spread) if arrow else spread + single


def _summed(b: OnnxBuilder, letters: str, x: OnnxValue, kept: str) -> tuple[str, OnnxValue]:
    if axes := [axis for axis, each in enumerate(letters) if each not in kept]:
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        x = b.reshape(b.reduce("SUM", x, axes), shape)
    return "".join(each for each in letters if each in kept), x


def _contract(
    b: OnnxBuilder, ours: str, x: OnnxValue, theirs: str, y: OnnxValue, kept: str
) -> tuple[str, OnnxValue]:
    sizes = dict(zip(ours, x.shape, strict=True))
    if any(
        sizes.setdefault(each, size) != size for each, size in zip(theirs, y.shape, strict=True)
    ):
        raise UnsupportedLayerError("broadcasting is not supported")
    batch = [each for each in ours if each in theirs and each in kept]
    inner = [each for each in ours if each in theirs and each not in kept]
    rows, columns = [e for e in ours if e not in theirs], [e for e in theirs if e not in ours]

    def grouped(letters: str, value: OnnxValue, *groups: list[str]) -> OnnxValue:
        groups = (batch, *groups) if batch else groups
        value = value.transposed([letters.index(each) for group in groups for each in group])
        return b.reshape(value, [math.prod(sizes[each] for each in group) for group in groups])

    product = matmul(b, grouped(ours, x, rows, inner), grouped(theirs, y, inner, columns))
    letters = "".join((*batch, *rows, *columns))
    return letters, b.reshape(product, [sizes[each] for each in letters])
