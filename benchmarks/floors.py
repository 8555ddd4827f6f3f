"""What a well-tuned kernel takes for each kind of layer, in modelled Cortex-M4 cycles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.reports.inspection import LayerInfo

CALL_CYCLES = 200
"""For each run of any layer."""
OUTPUT_CYCLES = 8
"""For each output of a layer with MACs."""

TYPES = ("8-bit", "int16", "float")
PER_MAC = {
    "convolution": (1.0, 1.2, 2.3),
    "depthwise": (2.0, 2.5, 2.5),
    "matrix by vector": (1.6, 2.0, 5.3),
}
PER_ELEMENT = {
    "copy": (1.0, 1.0, 2.0),
    "pool or reduction": (3.0, 3.0, 6.0),
    "arithmetic": (7.0, 12.0, 7.0),
    "conversion": (7.0, 12.0, 14.0),
    "curve": (7.0, 30.0, 50.0),
    "softmax or norm": (40.0, 40.0, 50.0),
    "transform": (80.0, 80.0, 80.0),
    "other": (20.0, 20.0, 20.0),
}
"""Each kind has a figure for each of `TYPES`."""

_OPERATORS = {
    "copy": "BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE "
    "EXPAND_DIMS FILL GATHER MIRROR_PAD PACK PAD PADV2 RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 "
    "SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE "
    "UNPACK",
    "pool or reduction": "ARG_MAX ARG_MIN AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D MEAN REDUCE_MAX "
    "REDUCE_MIN SUM",
    "arithmetic": "ABS ADD HARD_SWISH LEAKY_RELU MAXIMUM MINIMUM MUL NEG PRELU RELU RELU6 SQUARE "
    "SQUARED_DIFFERENCE SUB",
    "conversion": "CAST DEQUANTIZE QUANTIZE",
    "curve": "COS ELU EXP GELU LOG LOGISTIC POW RSQRT SIN SQRT TANH",
    "softmax or norm": "INSTANCE_NORM L2_NORMALIZATION LOG_SOFTMAX RMS_NORM SOFTMAX",
    "transform": "RFFT2D SignalRfft SignalIrfft",
}
_KINDS = {operator: kind for kind, names in _OPERATORS.items() for operator in names.split()}
_WINDOWS = ("CONV_2D", "TRANSPOSE_CONV")
_PRODUCTS = ("FULLY_CONNECTED", "BATCH_MATMUL")


@dataclass(frozen=True)
class Floor:
    kind: str
    unit: str
    count: int
    """MACs or elements, in all runs."""
    cycles: float


def floor_of(fused: Sequence[LayerInfo], runs: int) -> Floor:
    """Layers that run as one have the floor of the one that has the highest."""
    return max((_floor(layer, runs) for layer in fused), key=lambda floor: floor.cycles)


def _floor(layer: LayerInfo, runs: int) -> Floor:
    tensors = [t for t in (*layer.inputs, *layer.outputs) if not t.is_constant] or [*layer.outputs]
    widest = max((_type_of(t.dtype) for t in tensors[:1] + list(layer.outputs)), default=0)
    outputs = sum(math.prod(t.shape) for t in layer.outputs)
    if layer.macs:
        kind, unit, count = _product_kind(layer), "MAC", layer.macs
        cycles = PER_MAC[kind][widest] * count + OUTPUT_CYCLES * outputs
    else:
        kind, unit = _KINDS.get(layer.operator, "other"), "element"
        largest = max((math.prod(t.shape) for t in tensors), default=0)
        count = outputs if kind == "copy" else largest
        cycles = PER_ELEMENT[kind][widest] * count
    return Floor(f"{TYPES[widest]} {kind}", unit, runs * count, runs * (CALL_CYCLES + cycles))


def _type_of(dtype: str) -> int:
    """Types of 32 bits or more count as float."""
    return {"bool": 0, "int8": 0, "uint8": 0, "int16": 1}.get(dtype, 2)


def _product_kind(layer: LayerInfo) -> str:
    if layer.operator == "DEPTHWISE_CONV_2D":
        return "depthwise"
    # With one pixel or row, each weight is loaded for just one product.
    is_shared = math.prod(layer.outputs[0].shape[:-1]) > 1
    return (
        "convolution"
        if is_shared and layer.operator in _WINDOWS + _PRODUCTS
        else "matrix by vector"
    )
