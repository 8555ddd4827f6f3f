"""Operators' options.

Classes and fields carry the names of the schema's tables and fields, which is how files are read
and written without a line of code for each. Defaults are the schema's, except that strides, window
sizes and softmax's beta default to 1.

`asymmetric_quantize_inputs` tells LiteRT how to quantise a float layer's input for small weights.
mcutool computes such layers in float, and keeps the field for the files that it writes.
"""

import enum
from dataclasses import field
from typing import ClassVar

from mcutool.ir.graph.dtype import DType
from mcutool.ir.record import ValueRecord


class Activation(enum.Enum):
    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5


class Padding(enum.Enum):
    SAME = 0
    VALID = 1


class WeightsFormat(enum.Enum):
    DEFAULT = 0
    SHUFFLED_4X16_INT8 = 1
    SHUFFLED_16X1_FLOAT32 = 127


class MirrorPadMode(enum.Enum):
    REFLECT = 0
    SYMMETRIC = 1


class RopeMode(enum.Enum):
    GPT_NEOX = 0
    GPT_J = 1


class Options(ValueRecord):
    """The base of all options."""


class CustomOptions(Options):
    is_pure: ClassVar[bool] = False
    """Whether passes may drop, merge and move the layer as they would a standard one."""
    name: str = ""
    data: bytes = b""


class UnknownOptions(Options):
    """A table that has no class here, so its contents were not read."""

    table: str = ""


class ActivatedOptions(Options):
    activation: Activation = Activation.NONE


class WindowOptions(ActivatedOptions):
    padding: Padding = Padding.SAME
    stride_h: int = 1
    stride_w: int = 1


class DilatedOptions(WindowOptions):
    dilation_h_factor: int = 1
    dilation_w_factor: int = 1
    zeros: tuple[int, int, int, int] = field(default=(0, 0, 0, 0), metadata={"stored": False})
    """Rows and columns of zeros put round the input before `padding` applies: top, bottom, left
    and right. Only passes set this, and no file can say it."""


class Conv2DOptions(DilatedOptions):
    quantized_bias_type: DType = DType.FLOAT32
    """INT32 asks an int16 layer with no bias for 32-bit sums."""


class DepthwiseConv2DOptions(DilatedOptions):
    depth_multiplier: int = 0


class TransposeConvOptions(WindowOptions):
    quantized_bias_type: DType = DType.FLOAT32
    """Kept for LiteRT. TFLite Micro gives this layer 64-bit sums whatever it says."""


class Pool2DOptions(WindowOptions):
    filter_height: int = 1
    filter_width: int = 1


class FullyConnectedOptions(ActivatedOptions):
    weights_format: WeightsFormat = WeightsFormat.DEFAULT
    keep_num_dims: bool = False
    asymmetric_quantize_inputs: bool = False
    quantized_bias_type: DType = DType.FLOAT32


class BatchMatMulOptions(Options):
    adjoint_lhs: bool = False
    adjoint_rhs: bool = False
    asymmetric_quantize_inputs: bool = False


class AddOptions(ActivatedOptions):
    pot_scale_int16: bool = True


class SubOptions(ActivatedOptions):
    pot_scale_int16: bool = True


class MulOptions(ActivatedOptions):
    pass


class DivOptions(ActivatedOptions):
    pass


class LeakyReluOptions(Options):
    alpha: float = 0.0


class GeluOptions(Options):
    approximate: bool = False


class SoftmaxOptions(Options):
    beta: float = 1.0


class CastOptions(Options):
    in_data_type: DType = DType.FLOAT32
    out_data_type: DType = DType.FLOAT32


class ReducerOptions(Options):
    keep_dims: bool = False


class ArgMaxOptions(Options):
    output_type: DType = DType.FLOAT32


class ArgMinOptions(Options):
    output_type: DType = DType.FLOAT32


class CumsumOptions(Options):
    exclusive: bool = False
    reverse: bool = False


class L2NormOptions(ActivatedOptions):
    pass


class InstanceNormOptions(ActivatedOptions):
    epsilon: float = 0.0


class RmsNormOptions(Options):
    epsilon: float = 0.0


class RoPEOptions(Options):
    mode: RopeMode = RopeMode.GPT_NEOX


class ReshapeOptions(Options):
    new_shape: tuple[int, ...] | None = None


class SqueezeOptions(Options):
    squeeze_dims: tuple[int, ...] | None = None


class ShapeOptions(Options):
    out_type: DType = DType.FLOAT32


class ConcatenationOptions(ActivatedOptions):
    axis: int = 0


class PackOptions(Options):
    values_count: int = 0
    axis: int = 0


class UnpackOptions(Options):
    num: int = 0
    axis: int = 0


class SplitOptions(Options):
    num_splits: int = 0


class SplitVOptions(Options):
    num_splits: int = 0


class StridedSliceOptions(Options):
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False


class GatherOptions(Options):
    axis: int = 0
    batch_dims: int = 0


class MirrorPadOptions(Options):
    mode: MirrorPadMode = MirrorPadMode.REFLECT


class SpaceToDepthOptions(Options):
    block_size: int = 0


class DepthToSpaceOptions(Options):
    block_size: int = 0


class ResizeBilinearOptions(Options):
    align_corners: bool = False
    half_pixel_centers: bool = False


class ResizeNearestNeighborOptions(Options):
    align_corners: bool = False
    half_pixel_centers: bool = False


class SVDFOptions(ActivatedOptions):
    rank: int = 0
    asymmetric_quantize_inputs: bool = False


class UnidirectionalSequenceLSTMOptions(ActivatedOptions):
    cell_clip: float = 0.0
    proj_clip: float = 0.0
    time_major: bool = False
    diagonal_recurrent_tensors: bool = False
    asymmetric_quantize_inputs: bool = False


class GRUOptions(ActivatedOptions):
    return_sequences: bool = False
    time_major: bool = False


class VarHandleOptions(Options):
    container: str = ""
    shared_name: str = ""
