"""Rounds weights so that a layer's sums change as little as they can.

Weights are rounded one at a time, and those not yet rounded make up for the error, as far as their
inputs are correlated with its input (Frantar et al., GPTQ, 2022). Several scales are tried at once.
"""

import numpy as np

from mcutool.ir.graph import Array, DType

_CLIPPINGS = {DType.INT8: (1, 1.05), DType.INT4: (0.5, 1.1)}
"""The scales that are tried, as parts of the one that just holds the largest weight."""
_MOST_SCALES = {DType.INT8: 4, DType.INT4: 24}
_WORK = 1 << 29
_SWEEPS = 2


def round_weights(
    weights: Array, blocks: list[Array], dtype: DType, least_scales: Array
) -> tuple[Array, Array]:
    """The integers, and a scale for each filter.

    `weights` are groups by filters by inputs. Each block is the covariance of some of the inputs,
    in their order, for each group. It must be positive definite.
    """
    high = dtype.limits[1]
    low = -high if dtype is DType.INT8 else dtype.limits[0]  # The specification leaves out -128.
    groups, filters, depth = weights.shape
    count = int(np.clip(_WORK // (weights.size * blocks[0].shape[1]), 3, _MOST_SCALES[dtype]))
    factors = np.linspace(*_CLIPPINGS[dtype], count)[:, None]
    scales = np.maximum(np.abs(weights).max(2)[:, None] / high * factors, least_scales[:, None])
    exact = (weights[:, None] / scales[..., None]).reshape(groups, -1, depth)
    edges = np.cumsum([block.shape[1] for block in blocks])[:-1]
    parts = [
        _round_block(part, block, low, high)
        for part, block in zip(np.split(exact, edges, 2), blocks, strict=True)
    ]
    integers = np.concatenate([each for each, _ in parts], 2).reshape(groups, count, filters, depth)
    losses = np.sum([each for _, each in parts], 0).reshape(scales.shape) * scales**2
    best = losses.argmin(1)[:, None]
    chosen = np.take_along_axis(integers, best[..., None], 1)[:, 0]
    return chosen, np.take_along_axis(scales, best, 1)[:, 0]


def _round_block(exact: Array, covariance: Array, low: int, high: int) -> tuple[Array, Array]:
    """With each filter's squared error. The strongest inputs go first."""
    order = np.argsort(-np.diagonal(covariance, axis1=1, axis2=2), axis=1, kind="stable")
    group = np.arange(len(order))[:, None]
    covariance = covariance[group[..., None], order[:, :, None], order[:, None, :]]
    exact = np.ascontiguousarray(exact.swapaxes(1, 2)[group, order], np.float32)
    factor = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1]
    carries = (factor / np.diagonal(factor, axis1=1, axis2=2)[:, None]).mT.astype("f4", order="C")
    errors = np.zeros_like(exact)
    for n in range(exact.shape[1]):
        wanted = exact[:, n] + (carries[:, n : n + 1, :n] @ errors[:, :n])[:, 0]
        errors[:, n] = exact[:, n] - np.rint(wanted).clip(low, high)
    # Each weight is then rounded again, knowing how all the others were.
    pulls = (covariance / np.diagonal(covariance, axis1=1, axis2=2)[..., None]).astype(np.float32)
    for n in np.tile(np.arange(exact.shape[1]), _SWEEPS):
        wanted = exact[:, n] - errors[:, n] + (pulls[:, n : n + 1] @ errors)[:, 0]
        errors[:, n] = exact[:, n] - np.rint(wanted).clip(low, high)
    integers = np.rint(exact - errors)[group, np.argsort(order, axis=1)].swapaxes(1, 2)
    return integers, (errors * (covariance @ errors)).sum(1)
