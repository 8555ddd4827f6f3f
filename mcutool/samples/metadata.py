"""What a model's metadata says about how its samples are prepared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flatbuffers.table import Table

from mcutool.formats import flat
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
        graph, *_ = flat.children(flat.root(content), _SUBGRAPH_METADATA)
        described = zip(inputs, flat.children(graph, _INPUT_TENSOR_METADATA), strict=True)
        return [_normalized(options, *each) for each in described]
    except (*flat.DAMAGE, UsageError):
        return plain


def _normalized(options: Preprocessing, tensor: Tensor, description: Table) -> Preprocessing:
    for unit in flat.children(description, _PROCESS_UNITS):
        is_normalization = flat.scalar(unit, _OPTIONS_TYPE, "B") == _NORMALIZATION_OPTIONS
        is_real = tensor.dtype.is_float or tensor.is_quantized
        if is_normalization and is_real and (found := flat.child(unit, _OPTIONS)):
            mean, std = flat.floats(found, _MEAN), flat.floats(found, _STD)
            if mean and std:
                return replace(options, pixel_range=(0, WHITE), mean=mean, std=std)
    return options
