"""Draws the tensors and arguments of operators that move elements.

Other runtimes limit ranks, index types and options, so a form whose reference is a formula draws
from all that is valid, and any other form from what its reference runs.
"""

from mcutool.ir.graph import DType, Tensor
from mcutool.ops.forms import Reference


def is_free(form):
    return form.reference is Reference.FORMULA


def some_shape(m, form, least_rank=0):
    if not is_free(form):
        return m.shape(max(least_rank, 1))
    shape = list(m.shape(least_rank, 6, largest=m.choice(2, 3, 4)))
    if shape and m.integer(0, 9) == 0:
        shape[m.integer(0, len(shape) - 1)] = 0
    return tuple(shape)


def some_data(m, form, least_rank=0):
    return m.operand(some_shape(m, form, least_rank), form.output)


def some_axis(m, rank):
    return m.integer(-rank, rank - 1)


def index_type(m, form):
    return m.choice(DType.INT32, DType.INT64) if is_free(form) else DType.INT32


def arguments(m, form, *lists):
    dtype = index_type(m, form)
    return [m.ints(values, dtype) for values in lists]


def moved(m, operator, inputs, options, like):
    """Outputs with the type and quantisation of `like`."""
    pattern = Tensor(operator.lower(), like.dtype, (), like.quantization)
    return m.layer_with_outputs(operator, inputs, options, pattern)
