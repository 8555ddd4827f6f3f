"""Checks the samples for quantising, and sets some aside to measure the result on."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, Tensor
from mcutool.samples.collection import Samples
from mcutool.support.errors import InputError

LEAST_SAMPLES = 8
_ADVISED_SAMPLES = 100
_HELD_OUT_SHARE = 5
_MOST_HELD_OUT = 1000
_REAL_DATA = f"Give {_ADVISED_SAMPLES} or more samples of real data, as the model will meet them."

_log = logging.getLogger("mcutool")


def check_samples(samples: Samples, inputs: Sequence[Tensor]) -> None:
    if len(samples) < LEAST_SAMPLES:
        raise InputError(
            f"Quantising needs at least {LEAST_SAMPLES} samples, and has {len(samples)}.",
            _REAL_DATA,
        )
    for tensor, values in zip(inputs, samples.arrays, strict=True):
        rows = values.reshape(len(values), -1)
        if not (tensor.dtype.is_float and tensor.size):
            continue
        if not (are_finite := np.isfinite(rows).all(1)).all():
            raise InputError(
                f"Sample {are_finite.argmin()} has a NaN or an infinity for {tensor.label}.",
                "Remove that sample, or replace the value with a number.",
            )
        if not np.ptp(rows, axis=int(tensor.size > 1)).any():
            raise InputError(
                f"The samples for {tensor.label} are constant, so they say nothing of its range.",
                f"{_REAL_DATA} If it is recurrent state, add --tie OUTPUT=INPUT.",
            )
    if (distinct := len(set(_identities(samples)))) < LEAST_SAMPLES:
        raise InputError(
            f"Of the samples, only {distinct} differ, and quantising needs {LEAST_SAMPLES}.",
            _REAL_DATA,
        )
    if distinct < _ADVISED_SAMPLES:
        _log.warning(f"{distinct} samples may miss values that others reach. {_REAL_DATA}")


def set_aside(samples: Samples, is_sequence: bool) -> tuple[Array, Array]:
    """The numbers of those to calibrate on, and of those to measure on.

    A sequence keeps its order, and gives its end. Otherwise they are drawn, with a fixed seed,
    since files are often sorted by class. A repeated sample is used once.
    """
    identities = np.arange(len(samples)) if is_sequence else _identities(samples)
    distinct = np.unique(identities)
    order = distinct if is_sequence else np.random.default_rng(0).permutation(distinct)
    count = min(max(len(order) // _HELD_OUT_SHARE, 2), _MOST_HELD_OUT)
    return order[:-count], np.sort(order[-count:])


def chosen_samples(samples: Samples, numbers: Array) -> Samples:
    """One that no longer follows the one before it starts from fresh state."""
    is_start = np.isin(numbers, list(samples.starts)) | (np.diff(numbers, prepend=-2) != 1)
    return replace(
        samples,
        arrays=tuple(each[numbers] for each in samples.arrays),
        sources=tuple(samples.sources[n] for n in numbers if samples.sources),
        starts=frozenset(np.flatnonzero(is_start).tolist()),
    )


def _identities(samples: Samples) -> Array:
    """For each sample, the number of the first that is equal to it."""
    firsts: dict[bytes, int] = {}
    contents = (b"".join(each.tobytes() for each in samples[n]) for n in range(len(samples)))
    keys = (hashlib.sha256(each).digest() for each in contents)
    return np.array([firsts.setdefault(key, number) for number, key in enumerate(keys)])
