"""Builds a model in Python, or extends one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from numpy.typing import ArrayLike

from mcutool.formats.custom_options import read_custom_options
from mcutool.formats.extras import inherit
from mcutool.formats.reader import read_bytes
from mcutool.formats.signatures import first_signature
from mcutool.formats.writer import write_bytes
from mcutool.frontend import by_name, linear, pools, types
from mcutool.frontend.arguments import axes_of, choice, integers
from mcutool.frontend.checked_builder import CheckedBuilder
from mcutool.frontend.geometry import Margins, Pair
from mcutool.frontend.inclusion import include
from mcutool.frontend.model import Model, as_model, graph_of, warn_of_lost
from mcutool.frontend.types import Type, indices, is_quantized, type_of, typed
from mcutool.frontend.weights import Given, Weights
from mcutool.ir.graph import Graph, Layer, Tensor
from mcutool.ir.graph.options import Activation
from mcutool.support.errors import UsageError
from mcutool.support.outputs import StrPath
from mcutool.transforms.axes import inverse, with_last

T = TypeVar("T")
Fused = Literal["relu", "relu6"] | None
Function = Literal["relu", "relu6", "sigmoid", "tanh", "hard_swish", "elu", "gelu"]
_FUNCTIONS = {
    "relu": "RELU",
    "relu6": "RELU6",
    "sigmoid": "LOGISTIC",
    "tanh": "TANH",
    "hard_swish": "HARD_SWISH",
    "elu": "ELU",
    "gelu": "GELU",
}


class Value:
    """A tensor in a `ModelBuilder`, to pass to its layers."""

    def __init__(self, builder: CheckedBuilder, tensor: Tensor) -> None:
        self.name: str = tensor.name
        self.shape: tuple[int, ...] = tensor.shape
        self.dtype: Type = type_of(tensor)
        """A name such as "float32", or a `Quantized`."""
        self._builder, self._tensor = builder, tensor

    def __repr__(self) -> str:
        return f"<Value {self.name!r} {self._tensor.describe()}>"


Operand = Value | ArrayLike


class ModelBuilder:
    """Takes layers as frameworks describe them, and lowers each to ordinary circle operators.

    `layout` is how convolutions and pools read and write images. A layer's `dtype` is the type of
    its output, which a quantised layer needs unless it keeps its input's or has a standard one.
    """

    def __init__(self, name: str, *, layout: Literal["NHWC", "NCHW"] = "NHWC") -> None:
        self._name = name
        self._channels_first = choice("layout", layout, ("NHWC", "NCHW")) == "NCHW"
        self._builder = CheckedBuilder()
        self._included: list[tuple[Model, Graph]] = []
        """Each with its copy among the layers."""

    def input(
        self, shape: Sequence[int], *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """Adds the model's next input, which is float32 by default."""
        self._builder.begin(name, "input")
        value = self._result(typed(dtype or "float32", integers("shape", shape, 1)))
        self._builder.inputs.append(value._tensor)
        return value

    def constant(
        self, values: ArrayLike, *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """By default float32, int32 or bool. A quantised one rounds floats, and keeps integers."""
        self._builder.begin(name, "constant")
        return self._result(types.constant(values, dtype))

    def state(
        self, shape: Sequence[int], *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """A tensor that outlives an inference. `update` or a recurrent `operator` writes it."""
        self._builder.begin(name, "state")
        tensor = typed(dtype or "float32", integers("shape", shape, 1))
        value = self._result(replace(tensor, is_variable=True))
        self._builder.states.add(value._tensor)
        return value

    def update(self, state: Value, value: Value) -> None:
        """Gives a `state` the value that it has in the next inference. It starts as zeros."""
        old, new = self._tensors([state, value])
        if old not in self._builder.states or old in self._builder.updates:
            raise UsageError(
                f"{state!r} is not a state, or has an update already.",
                "Give a value from `state`, once.",
            )
        if (state.dtype, state.shape) != (value.dtype, value.shape):
            raise UsageError(
                f"{value!r} differs from {state!r} in type, scale or shape.",
                "`convert` and `reshape` change those.",
            )
        self._builder.updates[old] = new

    def include(
        self, model: Model | StrPath, *, inputs: Sequence[Value] | None = None
    ) -> tuple[Value, ...]:
        """Adds a model's layers, and returns its outputs. It reads `inputs`, or brings its own."""
        arguments = None if inputs is None else self._tensors(inputs)
        model = as_model(model)
        copy = include(self._builder, graph_of(model), arguments)
        self._included.append((model, copy))
        return tuple(Value(self._builder, tensor) for tensor in copy.outputs)

    def find(self, name: str) -> Value:
        """The tensor of this name, such as one inside an included model."""
        b = self._builder
        tensors = Graph("", tuple(b.inputs), (), tuple(b.layers)).tensors()
        choice("tensor", name, dict.fromkeys(tensor.name for tensor in tensors))
        found, *others = (tensor for tensor in tensors if tensor.name == name)
        if others:
            raise UsageError(
                f"{len(others) + 1} tensors have the name {name!r}.",
                "Find it before you include another model that has the name.",
            )
        return Value(b, found)

    def conv2d(
        self,
        x: Value,
        weights: Operand,
        *,
        filter_layout: str,
        bias: Operand | None = None,
        stride: Pair | None = None,
        padding: Margins = 0,
        dilation: Pair = 1,
        groups: int = 1,
        activation: Fused = None,
        dtype: Type | None = None,
        name: str | None = None,
    ) -> Value:
        """`filter_layout` is the letters O, I, H and W in any order. I is one group's channels."""
        image = self._image(x, name, "conv2d")
        result = linear.convolution(
            self._builder,
            image,
            Weights.of(self._given(weights), image, filter_layout, "OHWI"),
            self._epilogue("CONV_2D", image, bias, activation, dtype),
            stride=1 if stride is None else stride,
            dilation=dilation,
            padding=padding,
            groups=groups,
        )
        return self._image_result(result)

    def depthwise_conv2d(
        self,
        x: Value,
        weights: Operand,
        *,
        filter_layout: str,
        bias: Operand | None = None,
        stride: Pair | None = None,
        padding: Margins = 0,
        dilation: Pair = 1,
        activation: Fused = None,
        dtype: Type | None = None,
        name: str | None = None,
    ) -> Value:
        """A group for each channel. The layout may also be of H, W, C and M, the multiplier."""
        image = self._image(x, name, "depthwise_conv2d")
        result = linear.convolution(
            self._builder,
            image,
            linear.depthwise_filter(self._given(weights), image, filter_layout),
            self._epilogue("DEPTHWISE_CONV_2D", image, bias, activation, dtype),
            stride=1 if stride is None else stride,
            dilation=dilation,
            padding=padding,
            groups=image.shape[3],
        )
        return self._image_result(result)

    def conv_transpose2d(
        self,
        x: Value,
        weights: Operand,
        *,
        filter_layout: str,
        bias: Operand | None = None,
        stride: Pair | None = None,
        padding: Margins = 0,
        output_padding: Pair = 0,
        dilation: Pair = 1,
        groups: int = 1,
        activation: Fused = None,
        dtype: Type | None = None,
        name: str | None = None,
    ) -> Value:
        """`padding` is taken off the output, and `output_padding` lengthens its bottom and right.

        The filter's I is the channels of `x`, and its O is one group's output channels.
        """
        image = self._image(x, name, "conv_transpose2d")
        result = linear.transposed_convolution(
            self._builder,
            image,
            Weights.of(self._given(weights), image, filter_layout, "OHWI"),
            self._epilogue("TRANSPOSE_CONV", image, bias, activation, dtype),
            stride=1 if stride is None else stride,
            dilation=dilation,
            padding=padding,
            output_padding=output_padding,
            groups=groups,
        )
        return self._image_result(result)

    def max_pool2d(
        self,
        x: Value,
        size: Pair,
        *,
        stride: Pair | None = None,
        padding: Margins = 0,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> Value:
        """Padding never wins. The stride is `size` by default."""
        image = self._image(x, name, "max_pool2d")
        axes, _ = pools.pool_axes(image, size, stride, padding, ceil_mode)
        return self._image_result(pools.max_pool(self._builder, image, axes))

    def average_pool2d(
        self,
        x: Value,
        size: Pair,
        *,
        stride: Pair | None = None,
        padding: Margins = 0,
        ceil_mode: bool = False,
        count_include_pad: bool | None = None,
        name: str | None = None,
    ) -> Value:
        """Padding in numbers needs `count_include_pad`. With "same" it is False by default."""
        image = self._image(x, name, "average_pool2d")
        axes, margins = pools.pool_axes(image, size, stride, padding, ceil_mode)
        if count_include_pad is None and not isinstance(padding, str) and any(map(any, margins)):
            raise UsageError(
                "Frameworks disagree on whether padding counts in an average.",
                "Give `count_include_pad`: by default it is True in PyTorch, and False in ONNX.",
            )
        if count_include_pad:
            return self._image_result(
                pools.average_with_padding(self._builder, image, axes, margins)
            )
        return self._image_result(pools.average(self._builder, image, axes))

    def dense(
        self,
        x: Value,
        weights: Operand,
        *,
        weight_layout: Literal["OI", "IO"],
        bias: Operand | None = None,
        activation: Fused = None,
        dtype: Type | None = None,
        name: str | None = None,
    ) -> Value:
        """A fully connected layer, over the last axis."""
        source = self._source(x, name, "dense")
        matrix = Weights.of(self._given(weights), source, weight_layout, "OI")
        epilogue = self._epilogue("FULLY_CONNECTED", source, bias, activation, dtype)
        return self._result(linear.dense(self._builder, source, matrix, epilogue))

    def add(
        self, x: Operand, y: Operand, *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """x + y, broadcast as in NumPy. One of them may be an array or a number."""
        return self._binary("ADD", x, y, dtype, name)

    def subtract(
        self, x: Operand, y: Operand, *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """x - y, as `add` takes them."""
        return self._binary("SUB", x, y, dtype, name)

    def multiply(
        self, x: Operand, y: Operand, *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """x * y, as `add` takes them."""
        return self._binary("MUL", x, y, dtype, name)

    def divide(
        self, x: Operand, y: Operand, *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """x / y, as `add` takes them. Integers that are not quantised round towards zero."""
        return self._binary("DIV", x, y, dtype, name)

    def activation(
        self, x: Value, function: Function, *, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """Applies a function to each element."""
        operator = _FUNCTIONS[choice("activation", function, _FUNCTIONS)]
        return self._result(self._apply(operator, [self._source(x, name, function)], dtype))

    def softmax(
        self, x: Value, *, axis: int = -1, dtype: Type | None = None, name: str | None = None
    ) -> Value:
        """Probabilities along one axis."""
        source = self._source(x, name, "softmax")
        (chosen,) = axes_of([axis], source.rank)
        order = with_last(range(source.rank), chosen)
        result = self._apply("SOFTMAX", [self._builder.transpose(source, order)], dtype)
        return self._result(self._builder.transpose(result, inverse(order)))

    def mean(
        self,
        x: Value,
        axes: int | Sequence[int],
        *,
        keep_dims: bool = False,
        dtype: Type | None = None,
        name: str | None = None,
    ) -> Value:
        """The average over some axes."""
        source = self._source(x, name, "mean")
        inputs = [source, indices(axes_of(axes, source.rank))]
        return self._result(self._apply("MEAN", inputs, dtype, keep_dims=keep_dims))

    def reshape(self, x: Value, shape: Sequence[int], *, name: str | None = None) -> Value:
        """Keeps the elements in order. One size may be -1."""
        inputs = [self._source(x, name, "reshape"), indices(integers("shape", shape, -1))]
        return self._result(self._builder.apply("RESHAPE", *inputs))

    def flatten(self, x: Value, *, name: str | None = None) -> Value:
        """Merges all axes but the first, in the order that `x.shape` shows."""
        return self.reshape(x, (*self._tensor(x).shape[:1], -1), name=name)

    def transpose(self, x: Value, order: Sequence[int], *, name: str | None = None) -> Value:
        """Axis `n` of the result is axis `order[n]` of `x`."""
        source = self._source(x, name, "transpose")
        axes = axes_of(order, source.rank)
        if len(axes) != source.rank:
            raise UsageError(f"{order!r} leaves out an axis of {x!r}.", "Name each axis once.")
        return self._result(self._builder.transpose(source, axes))

    def concatenate(
        self,
        parts: Sequence[Value],
        axis: int,
        *,
        dtype: Type | None = None,
        name: str | None = None,
    ) -> Value:
        """Joins values along an axis. If their types differ, each is converted to `dtype`."""
        self._builder.begin(name, "concatenate")
        tensors = self._tensors(parts)
        if not tensors:
            raise UsageError("There is nothing to concatenate.", "Give one value or more.")
        if dtype is not None:
            tensors = [self._converted(tensor, dtype) for tensor in tensors]
        elif any(part.dtype != parts[0].dtype for part in parts):
            raise UsageError("The parts differ in type or scale.", "Give the result's `dtype`.")
        return self._result(self._builder.join(tensors, *axes_of([axis], tensors[0].rank)))

    def convert(self, x: Value, dtype: Type, *, name: str | None = None) -> Value:
        """Quantises, dequantises or changes the scale. The real values stay, but for rounding."""
        return self._result(self._converted(self._source(x, name, "convert"), dtype))

    def operator(
        self,
        operator: str,
        inputs: Sequence[Operand | None],
        *,
        options: Mapping[str, object] | None = None,
        dtype: Type | None = None,
        outputs: Sequence[tuple[Sequence[int], Type]] | None = None,
        name: str | None = None,
    ) -> tuple[Value, ...]:
        """Any operator of `mcutool.operators()`, with its inputs and options as in the schema.

        `outputs` gives each one's shape and type, where the inputs and `dtype` cannot tell them.
        """
        self._builder.begin(name, str(operator).lower())
        given = {k: graph_of(v) if isinstance(v, Model) else v for k, v in (options or {}).items()}
        declared = _declared(outputs or ()) or ([typed(dtype)] if dtype else [])
        layer = by_name.layer_of(operator, self._operands(inputs), declared, given)
        made = self._builder.add(layer)
        shapes = [tensor.shape for tensor in made]
        if outputs and shapes != [tensor.shape for tensor in declared]:
            self._builder.layers.pop()
            raise UsageError(f"{operator} gives the shapes {shapes}.", "Leave `outputs` out.")
        return self._results(made)

    def custom(
        self,
        operator: str,
        inputs: Sequence[Operand | None],
        outputs: Sequence[tuple[Sequence[int], Type]],
        *,
        data: bytes = b"",
        name: str | None = None,
    ) -> tuple[Value, ...]:
        """A layer of your own operator. `outputs` are shapes and types, and `data` its options."""
        if not (isinstance(operator, str) and operator and isinstance(data, bytes | bytearray)):
            raise UsageError("A custom layer needs a name and options.", "Give a str, and bytes.")
        self._builder.begin(name, operator)
        options = read_custom_options(operator, bytes(data))
        layer = Layer("CUSTOM", self._operands(inputs), tuple(_declared(outputs)), options)
        return self._results(self._builder.append(layer))

    def finish(self, outputs: Value | Sequence[Value] | Mapping[str, Value]) -> Model:
        """The model of these outputs, which a mapping also names. The builder can carry on."""
        values = list(outputs.values()) if isinstance(outputs, Mapping) else outputs
        tensors = self._tensors([values] if isinstance(values, Value) else values)
        if not tensors or len(set(tensors)) < len(tensors):
            raise UsageError("The outputs are missing, or repeat.", "Give each output once.")
        named = outputs if isinstance(outputs, Mapping) else {}
        names = {value._tensor: str(name) for name, value in named.items()}
        graph = self._builder.finish(self._name, tensors, names)
        ports = dict(zip((*self._builder.inputs, *tensors), graph.ports, strict=True))
        for model, copy in self._included:
            source = graph_of(model)
            copies = zip(source.ports, map(ports.get, copy.ports, copy.ports), strict=True)
            graph = inherit(graph, source, dict(copies))
            warn_of_lost(model, graph)
        # Going through the file's form makes what runs now the very model that is saved later.
        graph, _ = read_bytes(write_bytes(graph), choose=first_signature)
        return Model(self._name, "circle", graph)

    def _tensor(self, value: Value) -> Tensor:
        if not isinstance(value, Value) or value._builder is not self._builder:
            what = repr(value) if isinstance(value, Value) else f"A {type(value).__name__}"
            raise UsageError(
                f"{what} is not a value of this builder.",
                "Give one of the values that its methods return. `constant` takes an array.",
            )
        return value._tensor

    def _tensors(self, values: Sequence[Value]) -> list[Tensor]:
        return [self._tensor(value) for value in _listed(values)]

    def _given(self, operand: Operand) -> Given:
        return self._tensor(operand) if isinstance(operand, Value) else operand

    def _operands(self, inputs: Sequence[Operand | None]) -> tuple[Tensor | None, ...]:
        given = (None if each is None else self._given(each) for each in _listed(inputs))
        return tuple(g if g is None or isinstance(g, Tensor) else types.constant(g) for g in given)

    def _source(self, x: Value, name: str | None, default: str) -> Tensor:
        self._builder.begin(name, default)
        return self._tensor(x)

    def _result(self, tensor: Tensor) -> Value:
        return Value(self._builder, self._builder.named(tensor))

    def _results(self, tensors: Sequence[Tensor]) -> tuple[Value, ...]:
        others = (Value(self._builder, tensor) for tensor in tensors[1:])
        return (*map(self._result, tensors[:1]), *others)

    def _image(self, x: Value, name: str | None, default: str) -> Tensor:
        source = self._source(x, name, default)
        if source.rank != 4:
            raise UsageError(
                f"{default} takes an image with 4 axes, not {source.describe()}.",
                "Reshape it: the batch is an axis too, and a sequence is an image of one row.",
            )
        return self._builder.transpose(source, (0, 2, 3, 1)) if self._channels_first else source

    def _image_result(self, image: Tensor) -> Value:
        image = self._builder.named(image)
        if self._channels_first:
            image = self._builder.transpose(image, (0, 3, 1, 2))
        return Value(self._builder, image)

    def _epilogue(
        self, operator: str, source: Tensor, bias: Operand | None, fused: Fused, dtype: Type | None
    ) -> linear.Epilogue:
        function = "none" if fused is None else choice("fused activation", fused, ("relu", "relu6"))
        return linear.Epilogue(
            None if bias is None else self._given(bias),
            Activation[function.upper()],
            by_name.result_type(operator, source, dtype),
        )

    def _apply(
        self, operator: str, inputs: Sequence[Tensor], dtype: Type | None, **options: object
    ) -> Tensor:
        like = by_name.result_type(operator, inputs[0], dtype)
        return self._builder.add(by_name.layer_of(operator, inputs, [like], options))[0]

    def _binary(
        self, operator: str, x: Operand, y: Operand, dtype: Type | None, name: str | None
    ) -> Value:
        source = self._source(x if isinstance(x, Value) else y, name, operator.lower())  # type: ignore[arg-type]
        given = map(self._given, (x, y))
        inputs = [g if isinstance(g, Tensor) else types.operand_for(g, source) for g in given]
        return self._result(self._apply(operator, inputs, dtype))

    def _converted(self, source: Tensor, dtype: Type) -> Tensor:
        like = typed(dtype)
        is_real = all(each.dtype.is_float or is_quantized(each) for each in (source, like))
        if not is_real and type_of(source) != dtype:
            raise UsageError(
                f"Cannot convert {source.dtype} to {like.dtype}: integers need a scale for that.",
                "Use `mcutool.Quantized`, or the operator CAST for plain integers.",
            )
        return self._builder.convert(source, like)


def _declared(outputs: Sequence[tuple[Sequence[int], Type]]) -> list[Tensor]:
    if not all(isinstance(each, Sequence) and len(each) == 2 for each in _listed(outputs)):
        raise UsageError(f"{outputs!r} cannot be the outputs.", "Give (shape, dtype) for each.")
    return [typed(kind, integers("shape", shape, 1)) for shape, kind in outputs]


def _listed(given: Sequence[T]) -> Sequence[T]:
    if not isinstance(given, Sequence):
        raise UsageError(f"A {type(given).__name__} stands where a list must.", "Put it in a list.")
    return given
