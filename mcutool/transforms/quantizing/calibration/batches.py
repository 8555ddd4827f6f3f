"""Evaluates a float graph on many samples at once.

Each array has a first axis of samples, whose length is 1 if they all have the same value. A layer
with no quicker way here runs its own kernel on each sample.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from mcutool.ir.graph import Array, DType, Graph, Layer, Tensor
from mcutool.ir.graph.options import ActivatedOptions, BatchMatMulOptions, SoftmaxOptions
from mcutool.ir.program.status import KernelError, Status
from mcutool.ops.pool import pool_window
from mcutool.ops.quantization import FloatRange
from mcutool.ops.reduce.operators import reduced_axes
from mcutool.options.settings import DEFAULTS
from mcutool.transforms.evaluation import Interpreter
from mcutool.transforms.quantizing.calibration.products import LinearMap, windows_of
from mcutool.transforms.quantizing.types import floats

Values = dict[Tensor, Array]
Changes = Mapping[Tensor, Callable[[Array], Array]]
"""What is done to some tensors as they are written, such as rounding."""
Watcher = Callable[[Layer, Values], None]
"""Sees the operands and the results of each layer that has run."""

_ELEMENTWISE: Mapping[str, Callable[..., Array]] = {
    "ABS": np.abs,
    "ADD": np.add,
    "DIV": np.divide,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "PRELU": lambda x, slope: np.where(x < 0, x * slope, x),
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SQUARED_DIFFERENCE": lambda x, y: np.square(x - y),
    "SUB": np.subtract,
    "TANH": np.tanh,
}
_REDUCTIONS: Mapping[str, Callable[..., Array]] = {
    "MEAN": np.mean,
    "SUM": np.sum,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
}
_MOVES = (
    *("CONCATENATION", "DYNAMIC_UPDATE_SLICE", "GATHER", "MIRROR_PAD", "PACK", "PAD", "PADV2"),
    *("RESIZE_NEAREST_NEIGHBOR", "SLICE", "SPLIT", "SPLIT_V", "STRIDED_SLICE", "TRANSPOSE"),
    "UNPACK",
)
_WHOLE_FLOATS = 2**24
_INTERPRETERS: WeakKeyDictionary[Layer, Interpreter] = WeakKeyDictionary()


def has_state(graph: Graph) -> bool:
    """If so, it takes one sample at a time."""
    tensors = (tensor for each in graph.walk() for tensor in each.tensors())
    return any(tensor.is_variable or tensor.dtype is DType.RESOURCE for tensor in tensors)


class Evaluator:
    """It starts from fresh state, and keeps that from call to call."""

    def __init__(self, changes: Changes | None = None, watch: Watcher | None = None) -> None:
        self._changes, self._watch = changes or {}, watch
        self._variables: dict[object, Array] = {}
        self._cells: dict[Layer, Interpreter] = {}
        self._called: set[str] = set()

    def __call__(self, graph: Graph, inputs: Sequence[Array]) -> list[Array]:
        return self.resume(graph, self.changed(dict(zip(graph.inputs, inputs, strict=True))), 0)

    def resume(self, graph: Graph, values: Values, first: int) -> list[Array]:
        """Runs the layers from that place on. `values` has what they need of the earlier ones."""
        last_reader = {tensor: layer for layer in graph.layers for tensor in layer.operands}
        values = dict(values)
        for layer in graph.layers[first:]:
            values |= self.results(layer, values)
            for tensor in layer.operands:
                if last_reader[tensor] is layer and tensor not in graph.outputs:
                    values.pop(tensor, None)
        return [_value(tensor, values) for tensor in graph.outputs]

    def results(self, layer: Layer, values: Values) -> Values:
        given = {t: values[t] for t in layer.operands if t in values}
        with np.errstate(all="ignore"):
            made = dict(zip(layer.outputs, self._run(layer, given), strict=True))
        if self._watch:
            self._watch(layer, given | made)
        return self.changed(made)

    def changed(self, values: Values) -> Values:
        return {t: self._changes[t](v) if t in self._changes else v for t, v in values.items()}

    def _run(self, layer: Layer, given: Values) -> Sequence[Array]:
        if not layer.has_effects:
            return _quickly(layer, given) or _one_by_one(layer, given, _interpreter(layer))
        arguments = [_value(t, given) for t in layer.operands if not t.is_variable]
        match layer.operator:
            case "IF":
                return self._branch(layer, arguments[0].ravel(), arguments[1:])
            case "WHILE":
                return self._loop(layer, arguments)
            case "CALL_ONCE":
                if (graph := layer.subgraphs[0]).name not in self._called:
                    self._called.add(graph.name)
                    self(graph, [])
                return []
            case "VAR_HANDLE":
                return [np.array([layer.options], object)]
            case "READ_VARIABLE":
                zeros = np.zeros((1, *layer.output.shape), layer.output.dtype.numpy)
                return [self._variables.get(arguments[0][0], zeros).reshape(zeros.shape)]
            case "ASSIGN_VARIABLE":
                self._variables[arguments[0][0]] = arguments[1]
                return []
        if layer not in self._cells:
            self._cells[layer] = Interpreter(_alone(layer))
        results = _one_by_one(layer, given, cell := self._cells[layer])
        given |= {t: cell.value_of(t)[None] for t in layer.operands if t.is_variable}
        return results

    def _branch(self, layer: Layer, truths: Array, arguments: Sequence[Array]) -> Sequence[Array]:
        then, otherwise = layer.subgraphs
        if truths.all() or not truths.any():
            return self(then if truths[0] else otherwise, arguments)
        first = self(then, [chosen(each, truths) for each in arguments])
        second = self(otherwise, [chosen(each, ~truths) for each in arguments])
        return [_merged(truths, *pair) for pair in zip(first, second, strict=True)]

    def _loop(self, layer: Layer, values: Sequence[Array]) -> Sequence[Array]:
        condition, body = layer.subgraphs
        for _ in range(DEFAULTS.max_iterations + 1):
            going = self(condition, values)[0].ravel()
            if not going.any():
                return values
            if going.all():
                values = self(body, values)
                continue
            following = self(body, [chosen(each, going) for each in values])
            pairs = zip(following, values, strict=True)
            values = [_merged(going, new, chosen(old, ~going)) for new, old in pairs]
        raise KernelError(Status.ITERATION_LIMIT)


def chosen(values: Array, samples: Array | slice) -> Array:
    return values if len(values) == 1 else values[samples]


def _merged(truths: Array, where_true: Array, where_false: Array) -> Array:
    result = np.empty((len(truths), *where_true.shape[1:]), where_true.dtype)
    result[truths], result[~truths] = where_true, where_false
    return result


def _value(tensor: Tensor, values: Values) -> Array:
    return values[tensor] if tensor in values else tensor.values()[None]


def _alone(layer: Layer) -> Graph:
    computed = dict.fromkeys(t for t in layer.operands if not (t.is_constant or t.is_variable))
    return Graph("", tuple(computed), layer.outputs, (replace(layer),))


def _interpreter(layer: Layer) -> Interpreter:
    if layer not in _INTERPRETERS:
        _INTERPRETERS[layer] = Interpreter(_alone(layer))
    return _INTERPRETERS[layer]


def _one_by_one(layer: Layer, given: Values, run: Interpreter) -> list[Array]:
    arrays = [given[tensor] for tensor in _alone(layer).inputs]
    count = max(map(len, arrays), default=1)
    results = (run([each[n % len(each)] for each in arrays]) for n in range(count))
    return list(map(np.stack, zip(*results, strict=True)))


def _quickly(layer: Layer, given: Values) -> list[Array] | None:
    data = floats(layer.operands)
    are_shared = all(len(v) == 1 for tensor, v in given.items() if tensor not in data)
    if not (data and are_shared and floats(layer.outputs) and all(t.size for t in data)):
        return None
    if layer.operator in _MOVES:
        return _moved(layer, given)
    if (result := _computed(layer, given)) is None:
        return None
    if (activation := layer.options_as(ActivatedOptions).activation).value:
        bounds = FloatRange.of(activation)
        np.clip(result, bounds.low, bounds.high, out=result)
    return [result.reshape(len(result), *layer.output.shape)]


def _computed(layer: Layer, given: Values) -> Array | None:
    """Before any fused activation, and in any shape."""

    def widened(tensor: Tensor) -> Array:
        values = _value(tensor, given)
        return values.reshape(len(values), *[1] * (layer.output.rank - tensor.rank), *tensor.shape)

    if linear := LinearMap.of(layer):
        return linear.sums(_value(linear.source, given))
    if function := _ELEMENTWISE.get(layer.operator):
        return function(*map(widened, layer.operands))
    x = _value(layer.input(0), given)
    if function := _REDUCTIONS.get(layer.operator):
        return function(x, tuple(axis + 1 for axis in reduced_axes(layer)))
    match layer.operator:
        case "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS":
            return x
        case "MAX_POOL_2D" | "AVERAGE_POOL_2D":
            return _pooled(layer, x.reshape(-1, *x.shape[2:])).reshape(len(x), -1)
        case "SOFTMAX" if x.ndim > 1:
            powers = np.exp((x - x.max(-1, keepdims=True)) * layer.options_as(SoftmaxOptions).beta)
            return np.asarray(powers / powers.sum(-1, keepdims=True))
        case "BATCH_MATMUL":
            options = layer.options_as(BatchMatMulOptions)
            left, right = map(widened, layer.operands)
            left = left.mT if options.adjoint_lhs else left
            return np.asarray(left @ (right.mT if options.adjoint_rhs else right))
    return None


def _pooled(layer: Layer, images: Array) -> Array:
    window = pool_window(layer)

    def combined(function: np.ufunc, values: Array, fill: float) -> Array:
        windows = windows_of(values, window.y, window.x, fill)
        taps = (windows[:, :, :, y, x] for y, x in np.ndindex(windows.shape[3:5]))
        return np.array(functools.reduce(function, taps))

    if layer.operator == "MAX_POOL_2D":
        return combined(np.maximum, images, -np.inf)
    return np.asarray(combined(np.add, images, 0) / combined(np.add, np.ones_like(images[:1]), 0))


def _moved(layer: Layer, given: Values) -> list[Array] | None:
    """The layer's own kernel moves the elements' numbers, which then index every sample."""
    data = list(dict.fromkeys(floats(layer.operands)))
    starts = np.cumsum([1, *(tensor.size for tensor in data)])
    count = max(map(len, given.values()), default=1)
    if starts[-1] > _WHOLE_FLOATS or count == 1:
        return None
    numbers = {
        tensor: tensor.with_values(np.arange(start, start + tensor.size).reshape(tensor.shape))
        for tensor, start in zip(data, starts, strict=False)
    }
    numbered = _alone(layer.reading(numbers))
    places = Interpreter(numbered)([given[tensor][0] for tensor in numbered.inputs])
    parts = (np.broadcast_to(_value(t, given), (count, *t.shape)).reshape(count, -1) for t in data)
    elements = np.concatenate([np.zeros((count, 1), np.float32), *parts], axis=1)
    return [elements.take(each.astype(np.intp), axis=1) for each in places]
