import numpy as np

from mcutool.ir.graph import DType, Quantization
from mcutool.ir.graph.options import ArgMaxOptions, ArgMinOptions, CumsumOptions, ReducerOptions
from mcutool.ops.forms import QUANTIZED, choices
from tests.helpers.builder import NamingBuilder
from tests.helpers.oracles import run_litert
from tests.ops.cases import case, formula


def real(tensor, values):
    """What a tensor's values stand for. Any channels are along the last axis."""
    values, q = values.astype(np.float64), tensor.quantization
    return (values - q.zero_points) * q.scales if q else values


def quantized(tensor, reals):
    if tensor.dtype.is_float:
        return reals
    q = tensor.quantization
    return np.clip(np.rint(reals / q.scales[0]) + q.zero_points[0], *tensor.dtype.limits)


def shape_and_axes(m):
    """The axes may be negative, repeated or none. TFLite Micro has room for four."""
    if m.integer(0, 3) == 0:
        return (m.integer(1, 2), m.integer(1, 7), m.integer(1, 7), m.integer(1, 19)), [1, 2]
    shape = m.shape(0, 6, 3)
    return shape, [m.integer(-len(shape), len(shape) - 1) for _ in shape[: m.integer(0, 4)]]


def add_reduction(m, operator, source, axes, quantization=None):
    listed = m.ints(axes[0] if len(axes) == 1 and m.flip() else axes)
    options = ReducerOptions(keep_dims=m.flip())
    return m.layer(operator, [source, listed], options, quantization=quantization)


@case("SUM", "MEAN")
def total(m, operator, form):
    (shape, axes), dtype = shape_and_axes(m), form.output
    quantization = m.quantization(dtype, m.choice(1, 4, 30))
    return add_reduction(m, operator, m.source(shape, dtype), axes, quantization)


@case("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL", "REDUCE_ANY")
def extreme(m, operator, form):
    shape, axes = shape_and_axes(m)
    return add_reduction(m, operator, m.source(shape, form.output), axes)


@case("REDUCE_PROD")
def product(m, operator, form):
    (shape, axes), dtype = shape_and_axes(m), form.output
    if dtype in QUANTIZED:
        source = m.source(shape, dtype, m.quantization(dtype, 2))
        return add_reduction(m, operator, source, axes, m.quantization(dtype, m.choice(0.1, 2)))
    bounds = (-1.6, 1.6) if dtype.is_float else (None, None)
    return add_reduction(m, operator, m.source(shape, dtype, None, *bounds), axes)


@formula("REDUCE_PROD")
def unsigned_product_formula(layer, values, axes):
    """LiteRT's answer for the same real numbers in int8."""

    def signed(tensor):
        return Quantization.of(tensor.quantization.scales, tensor.quantization.zero_points[0] - 128)

    m = NamingBuilder()
    source = m.input(values.shape, DType.INT8, signed(layer.input(0)))
    inputs = [source, layer.input(1)]
    result = m.layer(layer.operator, inputs, layer.options, quantization=signed(layer.output))
    ((answer,),) = run_litert(m.finish(result), [[(values ^ 128).astype(np.int8)]])
    return answer.astype(int) + 128


@case("ARG_MAX", "ARG_MIN")
def position(m, operator, form):
    shape, dtype = m.shape(1, 5), m.choice(*choices(form.inputs[0]))
    source = m.source(shape, dtype, None, *m.choice((None, None), (0, 2)))
    axis, result = m.integer(-len(shape), len(shape) - 1), m.choice(*choices(form.output))
    listed = m.ints(m.choice(axis, [axis]), DType.INT32 if form.output is DType.INT32 else result)
    options = (ArgMaxOptions if operator == "ARG_MAX" else ArgMinOptions)(output_type=result)
    return m.layer(operator, [source, listed], options, dtype=result)


@formula("ARG_MAX", "ARG_MIN")
def position_formula(layer, values, axis):
    return (np.argmax if layer.operator == "ARG_MAX" else np.argmin)(values, axis.item())


@case("CUMSUM")
def cumulative_sum(m, operator, form):
    shape, dtype = m.shape(1, 5), form.output
    # TFLite Micro is right only where the input's zero point is 0.
    centred = Quantization.of(m.random.uniform(0.01, 0.1)) if dtype is DType.INT8 else None
    inputs = [m.source(shape, dtype, centred), m.ints(m.integer(-len(shape), len(shape) - 1))]
    options = CumsumOptions(exclusive=m.flip(), reverse=m.flip())
    return m.layer(operator, inputs, options, quantization=m.quantization(dtype, 10))


@formula("CUMSUM")
def cumulative_sum_formula(layer, values, axis):
    x = np.moveaxis(real(layer.input(0), values), axis.item(), -1)
    counted = np.tri(x.shape[-1], k=-1 if layer.options.exclusive else 0)
    sums = x @ (counted if layer.options.reverse else counted.T)
    return quantized(layer.output, np.moveaxis(sums, -1, axis.item()))
