"""The tensors and layers that rules look for and build with."""

from dataclasses import replace

from mcutool.ir.graph import Layer, Shape, Tensor
from mcutool.ir.graph.tensor import constant
from mcutool.transforms.passes.rewrite import RuleContext

VIEWS = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


def is_per_channel(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.per_channel


def same_meaning(one: Tensor, other: Tensor) -> bool:
    """Whether an element of one stands for exactly the same number in the other."""
    alike = (one.dtype, one.quantization) == (other.dtype, other.quantization)
    return alike and not is_per_channel(one)


def same_scale_producer(context: RuleContext, tensor: Tensor, *operators: str) -> Layer | None:
    """The producer of `tensor`, if it is one of `operators` and does not requantise."""
    layer = context.producer(tensor, *operators)
    return layer if layer and same_meaning(layer.input(0), tensor) else None


def behind_view(context: RuleContext, tensor: Tensor) -> Tensor:
    """The tensor that `tensor` is a reshape of, or else itself."""
    layer = same_scale_producer(context, tensor, *VIEWS)
    return layer.input(0) if layer else tensor


def sole_producer(context: RuleContext, tensor: Tensor, *operators: str) -> Layer | None:
    """The layer behind `tensor`, through any reshape, if its result is read nowhere else."""
    result = behind_view(context, tensor)
    shared = context.is_shared(tensor) or context.is_shared(result)
    return None if shared else context.producer(result, *operators)


def rearranged(tensor: Tensor, shape: Shape) -> Tensor:
    """A new tensor for the same elements. Its name differs, so no one takes it for the model's."""
    name = tensor.name.removesuffix(" (rearranged)")
    return Tensor(f"{name} (rearranged)", tensor.dtype, shape, tensor.quantization)


def view(source: Tensor, result: Tensor) -> Layer:
    return Layer("RESHAPE", (source, constant(result.shape, name="shape")), (result,))


def with_input(layer: Layer, index: int, tensor: Tensor) -> Layer:
    """`index` may be that of an optional input which the layer lacks."""
    inputs = [*layer.inputs, *[None] * (index + 1 - len(layer.inputs))]
    inputs[index] = tensor
    return replace(layer, inputs=tuple(inputs))


def reading(layer: Layer, source: Tensor, shape: Shape) -> tuple[Layer, ...]:
    """Layers that give `source`, in `shape`, to `layer` as its first input."""
    if source.shape == shape:
        return (with_input(layer, 0, source),)
    shaped = rearranged(source, shape)
    return view(source, shaped), with_input(layer, 0, shaped)


def writing(layer: Layer, shape: Shape, result: Tensor) -> tuple[Layer, ...]:
    """Layers that put the output of `layer`, which has `shape`, in `result`."""
    if result.shape == shape:
        return (replace(layer, outputs=(result,)),)
    shaped = rearranged(result, shape)
    return replace(layer, outputs=(shaped,)), view(shaped, result)
