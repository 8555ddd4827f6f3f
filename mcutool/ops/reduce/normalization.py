"""L2_NORMALIZATION, RMS_NORM and INSTANCE_NORM.

One kernel divides each group by its spread. Built from reductions and arithmetic instead, a layer
would need a second tensor's worth of RAM, and quantised ones would round at every stage.
"""

from dataclasses import replace

import numpy as np

from mcutool.ir.graph import Array, DType, Layer, Shape, Tensor
from mcutool.ir.graph.options import Activation, InstanceNormOptions, L2NormOptions, RmsNormOptions
from mcutool.ir.program import View
from mcutool.ops.arguments import same_shape
from mcutool.ops.emitter import Emitter
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.forms import QUANTIZED, Form, Reference, uniform
from mcutool.ops.quantization import FLOAT_MAX, FloatRange, Range, quantization_of, scale_and_zero
from mcutool.ops.reduce.groups import Groups
from mcutool.ops.reduce.normalize import UNIT_BITS, Normalize, NormalizeBytes
from mcutool.ops.refusal import UnsupportedLayerError, require
from mcutool.ops.registry import operator
from mcutool.ops.scale_rules import FixedRange

_NOTE = "Quantised layers are worked out in single precision, and need constant parameters."
_LEAST_LENGTH = 1e-6
"""What the reference divides a shorter vector by."""
_UNIT_VECTOR = {DType.INT8: (1 / 128, 0), DType.UINT8: (1 / 128, 128)}
"""The output quantisation that the reference's 8-bit kernels assume."""
_ONE, _ZERO = (Tensor(str(n), DType.FLOAT32, (1,), data=np.full(1, n, np.float32)) for n in (1, 0))


def _forms(parameters: int) -> tuple[Form, ...]:
    stored = ((*QUANTIZED, DType.INT32, DType.INT64, DType.FLOAT32),) * parameters
    return (
        *uniform(DType.FLOAT32, inputs=1 + parameters, reference=Reference.FORMULA),
        *uniform(*QUANTIZED, then=stored, reference=Reference.FORMULA, steps=1),
    )


@operator(
    "L2_NORMALIZATION",
    forms=(
        *uniform(DType.FLOAT32, DType.INT8),
        *uniform(DType.UINT8, reference=Reference.LITERT),
        *uniform(DType.INT16, reference=Reference.FORMULA, steps=1),
    ),
    shapes=same_shape,
    note="Any output scale but an 8-bit 1/128 is worked out in single precision.",
    scales=FixedRange(-1, 1),
)
def lower_l2_normalization(layer: Layer, emit: Emitter) -> None:
    source, activation = layer.input(0), layer.options_as(L2NormOptions).activation
    groups = Groups.rows_of(source.shape)
    if (
        source.dtype in _UNIT_VECTOR
        and scale_and_zero(layer.output) == _UNIT_VECTOR[source.dtype]
        and groups.size * 255**2 <= INT32_MAX
    ):
        emit(
            NormalizeBytes(
                input=emit.view(source),
                output=emit.view(layer.output),
                groups=groups,
                input_zero_point=scale_and_zero(source)[1],
                headroom_bits=UNIT_BITS if source.dtype is DType.UINT8 else 0,
                zero_point=scale_and_zero(layer.output)[1],
                range=Range.of(activation, layer.output),
            )
        )
        return
    kernel = _normalize(layer, emit, groups, _ONE, _ZERO, 0, activation)
    emit(replace(kernel, divisor=1, least_spread=_in_input_steps(layer, _LEAST_LENGTH)))


def _require_parameters(layer: Layer, channels: int) -> None:
    for tensor in layer.operands[1:]:
        require(
            tensor.size in (1, channels),
            f"{tensor.label} has {tensor.size} elements, not 1 or {channels}",
        )


def _rms_shapes(layer: Layer) -> list[Shape]:
    _require_parameters(layer, Groups.rows_of(layer.input(0).shape).size)
    return same_shape(layer)


@operator("RMS_NORM", forms=_forms(1), shapes=_rms_shapes, note=_NOTE)
def lower_rms_norm(layer: Layer, emit: Emitter) -> None:
    groups, epsilon = Groups.rows_of(layer.input(0).shape), layer.options_as(RmsNormOptions).epsilon
    emit(_normalize(layer, emit, groups, layer.input(1), _ZERO, epsilon, Activation.NONE))


def _channel_axis(layer: Layer) -> int:
    rank = layer.input(0).rank
    if rank not in (3, 4):
        raise UnsupportedLayerError(f"its input must have rank 3 or 4, not {rank}")
    return 1 if rank == 3 else 3


def _instance_shapes(layer: Layer) -> list[Shape]:
    _require_parameters(layer, layer.input(0).shape[_channel_axis(layer)])
    return same_shape(layer)


@operator(
    "INSTANCE_NORM",
    forms=_forms(2),
    shapes=_instance_shapes,
    note=f"Channels are the last axis of four, or the middle of three. {_NOTE}",
)
def lower_instance_norm(layer: Layer, emit: Emitter) -> None:
    shape, options = layer.input(0).shape, layer.options_as(InstanceNormOptions)
    groups = Groups.of(shape, set(range(1, len(shape))) - {_channel_axis(layer)})
    gamma, beta = layer.input(1), layer.input(2)
    kernel = _normalize(layer, emit, groups, gamma, beta, options.epsilon, options.activation)
    emit(replace(kernel, by_instance=True))


def _in_input_steps(layer: Layer, real: float, power: int = 1) -> float:
    step = 1.0 if layer.output.dtype.is_float else scale_and_zero(layer.input(0))[0]
    return min(real / step**power, FLOAT_MAX)


def _normalize(
    layer: Layer,
    emit: Emitter,
    groups: Groups,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float,
    activation: Activation,
) -> Normalize:
    """Divides by the root mean square."""
    require(epsilon >= 0, "its epsilon must not be negative")
    kernel = Normalize(
        input=emit.view(layer.input(0)),
        output=emit.view(layer.output),
        groups=groups,
        gamma=emit.view(gamma),
        beta=emit.view(beta),
        gamma_count=gamma.size,
        beta_count=beta.size,
        divisor=groups.size,
        epsilon=_in_input_steps(layer, epsilon, power=2),
        range=FloatRange.of(activation),
    )
    if layer.output.dtype.is_float:
        return kernel
    (scale, zero_point), limits = scale_and_zero(layer.output), Range.of(activation, layer.output)
    return replace(
        kernel,
        gamma=_steps(gamma, scale, 0),
        beta=_steps(beta, scale, zero_point),
        input_zero_point=scale_and_zero(layer.input(0))[1],
        # An integer has no NaN for zero over zero.
        least_spread=float(np.finfo(np.float32).tiny),
        range=FloatRange(low=float(limits.low), high=float(limits.high)),
    )


def _steps(parameter: Tensor, scale: float, zero_point: int) -> View:
    """A parameter in the output's integers, but not rounded."""
    steps = _real_values(parameter) / scale + zero_point
    require(np.all(np.abs(steps) < 2**64), f"{parameter.name!r} is too large, or not a number")
    return View.constant(parameter.name, steps.astype(np.float32))


def _real_values(parameter: Tensor) -> Array:
    if parameter.data is None or parameter.is_variable:
        raise UnsupportedLayerError(f"{parameter.name!r} is computed at run time")
    values = parameter.data.ravel().astype(np.float64)
    if parameter.dtype.is_float:
        return values
    quantization = quantization_of(parameter)
    require(
        len(quantization.scales) in (1, parameter.size),
        f"{parameter.name!r} has {len(quantization.scales)} scales, not {parameter.size}",
    )
    return np.asarray((values - quantization.zero_points) * quantization.scales)
