"""Says why a kernel runs as its plain C, and not as a variant."""

from mcutool.backend.variants.registry import estimates, has_distant_taps, variants
from mcutool.ir.graph import DType
from mcutool.ir.program import Kernel
from mcutool.ops.binary.quantized import QuantizedBinary
from mcutool.ops.conv import ConvFloat, Convolution, IntegerConvolution
from mcutool.ops.copy import Copy
from mcutool.ops.pool import Pooling, PoolKernel
from mcutool.ops.reduce.groups import GroupKernel
from mcutool.targets.cpu import Cpu

_OTHER = "no tuned kernel takes its types, sizes or scales"


def why_plain(kernel: Kernel, cpu: Cpu) -> str:
    """A clause about the layer, for a kernel that the schedule left plain."""
    family = [each for each in variants() if each.replaces is type(kernel)]
    if not family:
        return "there is no tuned kernel for this operation on any core"
    if has_distant_taps(kernel):
        return "its window or stride is too large for 32-bit offsets"
    if estimates(kernel, cpu):
        return "it runs just once, before or after a stream, which is not worth a tuned kernel"
    takers = [each for each in family if each.cycles(kernel) is not None]
    if any(each.cost(kernel, cpu) is not None and not each.is_costly for each in takers):
        return "its tuned kernel reads past the input, which --external-io forbids"
    if needs := dict.fromkeys(
        str(each.needs.name) for each in takers if each.needs not in cpu.features
    ):
        return f"its tuned kernels need {' or '.join(needs)}, which {cpu.name} lacks"
    return _obstacle(kernel) or _OTHER


def _obstacle(kernel: Kernel) -> str | None:
    match kernel:
        case Convolution():
            return _convolution_obstacle(kernel)
        case PoolKernel(pooling=Pooling.L2):
            return "there is no tuned kernel for an L2 pool"
        case PoolKernel():
            return "its window is over 4 along an axis, or always meets padding"
        case QuantizedBinary() if kernel.walk.rank > 2:
            return "its broadcast takes more than two loops"
        case GroupKernel() if kernel.groups.as_images() is None:
            return "only a reduction of an image's pixels has a tuned kernel"
        case Copy():
            return "the copy is under 32 bytes, or takes more than four loops"
    return None


def _convolution_obstacle(kernel: Convolution) -> str | None:
    window, weight_type = kernel.window, kernel.weights.dtype
    if isinstance(kernel, ConvFloat):
        if kernel.weight_zero_points is not None:
            return "its weights have a zero point"
        if weight_type in (DType.INT4, DType.UINT8, DType.INT16):
            return f"it computes in float with {weight_type} weights"
        return "its window is too wide"
    assert isinstance(kernel, IntegerConvolution)
    if not kernel.weights.is_constant or (kernel.bias and not kernel.bias.is_constant):
        return "its weights or biases are not constants"
    if kernel.groups not in (1, window.input_channels):
        return f"it has {kernel.groups} groups, and is not depthwise"
    if kernel.input.dtype is DType.INT8:
        return None if kernel.weight_zero_points is None else "its weights have a zero point"
    if kernel.groups > 1 and window.output_channels > window.input_channels:
        return f"it is a depthwise {kernel.input.dtype} layer with a multiplier"
    return None
