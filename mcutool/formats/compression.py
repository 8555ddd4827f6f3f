"""Decompresses TFLite Micro's compressed constants.

A file either has a TFLM_DECODE layer before each use of one, or lists them in its metadata. Every
scheme packs its bits from the most significant down, with no padding between elements.
"""

import enum
import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcutool.formats import flat
from mcutool.ir.graph import Array, DType, Layer, Tensor
from mcutool.support.errors import UnsupportedError

OPERATOR = "TFLM_DECODE"
METADATA = "COMPRESSION_METADATA"

_VERSION = 1
"""Of the metadata, of the header, and of each scheme."""
# The scheme, the header's version, the scheme's version, and two bytes of its parameters.
_HEADER = struct.Struct("<BBxxBBB9x")
_WIDEST_INDEX = 7
_TYPES = (DType.BOOL, DType.INT8, DType.INT16, DType.INT32, DType.INT64, DType.FLOAT32)


class _Scheme(enum.IntEnum):
    LOOK_UP = 0
    HUFFMAN = 1
    PRUNING = 2


class CompressionError(Exception):
    """Compressed data contradicts itself or its tensor."""


@dataclass(frozen=True)
class Encoded:
    """One constant that a TFLM_DECODE layer makes."""

    encoded: Tensor
    ancillary: Tensor
    """A header, and then the scheme's tables."""
    result: Tensor

    @classmethod
    def of(cls, layer: Layer) -> list["Encoded"]:
        """Nothing for any other layer."""
        if layer.kind != OPERATOR:
            return []
        inputs = layer.operands
        if len(inputs) != 2 * len(layer.outputs) or not all(t.is_constant for t in inputs):
            raise CompressionError(f"{layer.label} does not have two constants for each output")
        return list(map(cls, inputs[::2], inputs[1::2], layer.outputs))

    @property
    def key(self) -> object:
        """The same for layers that make the same constant, as they do for each of its readers."""
        result = self.result
        return self.encoded, self.ancillary, result.dtype, result.shape, result.quantization

    def decode(self) -> Tensor:
        """The constant. One in an unknown scheme has an `encoding` that names it."""
        result, encoded, ancillary = self.result, _bytes(self.encoded), _bytes(self.ancillary)
        if ancillary.size < _HEADER.size:
            raise _damaged(result, "no header")
        scheme, version, scheme_version, parameter, stride = _HEADER.unpack_from(ancillary.data)
        tables = ancillary[_HEADER.size :]
        if version != _VERSION:
            return _unknown(result, f"version {version} of {OPERATOR}")
        if scheme not in list(_Scheme):
            return _unknown(result, f"decode type {scheme} of {OPERATOR}")
        if scheme_version != _VERSION:
            return _unknown(result, f"version {scheme_version} of decode type {scheme}")
        if result.dtype not in _TYPES:
            return _unknown(result, f"{OPERATOR}, which does not take {result.dtype}")
        if scheme == _Scheme.LOOK_UP:
            values = _look_up(result, encoded, tables, parameter & _WIDEST_INDEX, stride)
        elif scheme == _Scheme.HUFFMAN:
            values = _huffman(result, encoded, tables, bool(parameter & 1), (parameter >> 4) + 1)
        else:
            values = _unprune(result, encoded, tables)
        return replace(result, data=values.reshape(result.shape))


@dataclass(frozen=True)
class Listed:
    """An entry of the metadata: a tensor whose buffer holds indices into a table of values."""

    tensor: int
    value_buffer: int
    index_bits: int

    def decode(self, tensor: Tensor, table: Array | None) -> Tensor:
        if tensor.data is None or table is None:
            raise _damaged(tensor, "no indices or no table")
        if tensor.dtype not in _TYPES:
            return _unknown(tensor, f"{METADATA}, which does not take {tensor.dtype}")
        values = _look_up(tensor, _bytes(tensor), table, self.index_bits)
        return replace(tensor, data=values.reshape(tensor.shape))


def listed_in(metadata: bytes, graph: int) -> Iterator[Listed]:
    """The compressed tensors of one graph, from the flatbuffer that is stored as METADATA."""
    root = flat.root(metadata)
    if (version := flat.scalar(root, 0, "I", _VERSION)) > _VERSION:
        raise UnsupportedError(
            f"The model's {METADATA} has version {version}, and mcutool reads {_VERSION}.",
            "Give the model as it was before its weights were compressed.",
        )
    for listing in itertools.islice(flat.children(root, 1), graph, graph + 1):
        for entry in flat.children(listing, 0):
            yield Listed(*(flat.scalar(entry, field, code) for field, code in enumerate("iIB")))


def _damaged(tensor: Tensor, fault: str) -> CompressionError:
    return CompressionError(f"the compressed tensor {tensor.label} has {fault}")


def _unknown(tensor: Tensor, scheme: str) -> Tensor:
    return replace(tensor, data=np.zeros(0, np.uint8), encoding=f"compressed by {scheme}")


def _bytes(tensor: Tensor) -> Array:
    assert tensor.data is not None
    return tensor.data.ravel().view(np.uint8)


def _elements(stored: Array, dtype: np.dtype[Any]) -> Array:
    return np.frombuffer(stored.data, dtype, stored.size // dtype.itemsize)


def _require_bits(result: Tensor, encoded: Array, each: int) -> None:
    """This also bounds how much a few bytes can be made to give."""
    if min(result.shape, default=0) < 0 or result.size * each > 8 * encoded.size:
        raise _damaged(result, f"{encoded.size:,} bytes, which cannot hold {result.describe()}")


def _channels(result: Tensor) -> Array:
    """The number of each channel, in a shape that broadcasts against the tensor."""
    scaling = result.quantization
    if scaling is None or not scaling.per_channel:
        return np.zeros((), np.intp)
    count, axis = len(scaling.scales), scaling.axis
    if not 0 <= axis < result.rank or result.shape[axis] != count:
        raise _damaged(result, f"{count} scales, which is not the size of its axis {axis}")
    return np.arange(count).reshape(-1, *(1,) * (result.rank - 1 - axis))


def _look_up(
    result: Tensor, encoded: Array, table: Array, bits: int, stride: int | None = None
) -> Array:
    """Each channel has `stride` values in the table, or else an equal share of it."""
    if not 1 <= bits <= _WIDEST_INDEX:
        raise _damaged(result, f"indices of {bits} bits, not 1 to {_WIDEST_INDEX}")
    _require_bits(result, encoded, bits)
    values, channels = _elements(table, result.dtype.numpy), _channels(result)
    stride = stride or values.size // channels.size
    if values.size < channels.size * stride:
        raise _damaged(result, f"a table of {values.size} values, not {channels.size * stride}")
    fields = np.unpackbits(encoded, count=result.size * bits).reshape(-1, bits)
    indices = (np.packbits(fields, axis=1) >> (8 - bits)).reshape(result.shape)
    if result.size and (last := int(indices.max())) >= stride:
        raise _damaged(result, f"the index {last} into a table of {stride} values")
    return np.asarray(
        values[: channels.size * stride].reshape(channels.size, stride)[channels, indices]
    )


def _unprune(result: Tensor, encoded: Array, table: Array) -> Array:
    """A bit for each element says whether it is the table's next value, or stands for zero."""
    _require_bits(result, encoded, 1)
    is_kept = np.unpackbits(encoded, count=result.size).view(bool).reshape(result.shape)
    kept, count = _elements(table, result.dtype.numpy), np.count_nonzero(is_kept)
    if kept.size < count:
        raise _damaged(result, f"a table of {kept.size} values, not {count}")
    values = np.zeros(result.shape, result.dtype.numpy)
    if result.quantization and result.is_quantized:
        values[...] = np.array(result.quantization.zero_points)[_channels(result)]
    values[is_kept] = kept[:count]
    return values


def _huffman(result: Tensor, encoded: Array, table: Array, is_wide: bool, first_bits: int) -> Array:
    """Some encoded bits choose an entry, which has a flag, a count of 4 bits, and a value.

    With the flag, the value is the element, and the count says how many of those bits its code
    took. Without it, the value is the distance to a table that takes one more bit than the count.
    """
    entry_type = np.dtype("<u4" if is_wide else "<u2")
    if result.dtype is not DType.INT8 and not (is_wide and result.dtype is DType.INT16):
        raise _damaged(result, f"Huffman tables that cannot hold {result.dtype}")
    _require_bits(result, encoded, 1)
    stored, value_bits = _elements(table, entry_type), 8 * entry_type.itemsize - 5
    is_leaf, counts, values = (
        field.astype(np.uint32).data
        for field in (stored >> value_bits + 4, stored >> value_bits & 15, stored % 2**value_bits)
    )
    # The three bytes from each place on, which hold any 16 bits that start in the first.
    padded = np.pad(encoded, (0, 3)).astype(np.uint32)
    windows = (padded[:-2] << 16 | padded[1:-1] << 8 | padded[2:]).data
    elements, position = np.zeros(result.size, np.uint32), 0
    written = elements.data
    try:
        for index in range(result.size):
            entry, bits = 0, first_bits
            while True:
                entry += windows[position >> 3] >> (24 - bits - (position & 7)) & (1 << bits) - 1
                if is_leaf[entry]:
                    break
                position += bits
                entry, bits = entry + values[entry], counts[entry] + 1
            written[index] = values[entry]
            position += min(counts[entry], bits)
    except IndexError:
        if position <= 8 * encoded.size:
            raise _damaged(result, "a Huffman code that leads out of its tables") from None
    if position > 8 * encoded.size:
        raise _damaged(result, f"too few Huffman codes for {result.describe()}")
    return elements.astype(result.dtype.numpy)
