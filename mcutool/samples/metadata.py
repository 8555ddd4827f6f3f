"""What a model's metadata says about how its samples are prepared."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace

from flatbuffers import number_types
from flatbuffers.table import Table

from mcutool.formats.schema import PORT_METADATA
from mcutool.ir.graph import Tensor
from mcutool.options.preprocessing import WHITE, Preprocessing
from mcutool.support.errors import UsageError

# Fields of TFLite Support's metadata_schema.fbs, each by its place in its table.
_SUBGRAPH_METADATA, _INPUT_TENSOR_METADATA, _PROCESS_UNITS = 3, 2, 4
_OPTIONS_TYPE, _OPTIONS, _MEAN, _STD = 0, 1, 0, 1
_NORMALIZATION_OPTIONS = 1


def with_model_defaults(
    options: Preprocessing, metadata: Mapping[str, bytes], inputs: Sequence[Tensor]
) -> list[Preprocessing]:
    """The options for each input. Damaged metadata counts as none, so the user is asked."""
    content, plain = bytes(metadata.get(PORT_METADATA, b"")), [options] * len(inputs)
    if options.scales_pixels or content[4:8] != b"M001":
        return plain
    try:
        model = Table(content, int.from_bytes(content[:4], "little"))
        graph = _tables(model, _SUBGRAPH_METADATA)[0]
        described = zip(inputs, _tables(graph, _INPUT_TENSOR_METADATA), strict=True)
        return [_normalized(options, *each) for each in described]
    except (struct.error, IndexError, TypeError, ValueError, UsageError):
        return plain


def _normalized(options: Preprocessing, tensor: Tensor, description: Table) -> Preprocessing:
    for unit in _tables(description, _PROCESS_UNITS):
        kind = unit.GetSlot(_slot(_OPTIONS_TYPE), 0, number_types.Uint8Flags)
        if kind == _NORMALIZATION_OPTIONS and (tensor.dtype.is_float or tensor.is_quantized):
            found = Table(unit.Bytes, unit.Indirect(unit.Pos + unit.Offset(_slot(_OPTIONS))))
            mean, std = (
                tuple(found.Get(number_types.Float32Flags, at) for at in _elements(found, field))
                for field in (_MEAN, _STD)
            )
            if mean and std:
                return replace(options, pixel_range=(0, WHITE), mean=mean, std=std)
    return options


def _slot(field: int) -> int:
    return 4 + 2 * field


def _elements(table: Table, field: int) -> range:
    """Where the four-byte elements of a vector are."""
    if not (offset := table.Offset(_slot(field))):
        return range(0)
    return range(table.Vector(offset), table.Vector(offset) + 4 * table.VectorLen(offset), 4)


def _tables(table: Table, field: int) -> list[Table]:
    return [Table(table.Bytes, table.Indirect(at)) for at in _elements(table, field)]
