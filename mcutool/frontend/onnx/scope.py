"""Converts the nodes of a graph or a function, one by one, and gathers what is refused."""

import contextlib
import itertools
import math
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, shape_inference

from mcutool.frontend.onnx import protos
from mcutool.frontend.onnx.builder import OnnxBuilder
from mcutool.frontend.onnx.file import opsets_of
from mcutool.frontend.onnx.folding import CONSTANT_ONLY, fold
from mcutool.frontend.onnx.functions import EXPANDED, bound_nodes, standard_function
from mcutool.frontend.onnx.names import layer_name
from mcutool.frontend.onnx.node import Node
from mcutool.frontend.onnx.operators import converters
from mcutool.frontend.onnx.refusals import NodeRefusal, with_substitute
from mcutool.frontend.onnx.schemas import default_attributes, output_types, schema_of
from mcutool.frontend.onnx.values import OnnxValue
from mcutool.ir.graph import Tensor
from mcutool.ir.graph.size import check_rank
from mcutool.ops.refusal import InvalidLayerError, LayerError, UnsupportedLayerError, require
from mcutool.support import limits
from mcutool.support.errors import McutoolError, UsageError

_CALLED_OPSET = 21
_MALFORMED = (
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
    onnx.checker.ValidationError,
    shape_inference.InferenceError,
)


class MissingValueError(Exception):
    """The node that would have given it was refused."""


@dataclass
class Conversion:
    """What all the scopes of one model share."""

    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    refusals: list[NodeRefusal] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    nodes: int = 0
    folded_bytes: int = 0


@dataclass
class Scope:
    conversion: Conversion
    builder: OnnxBuilder
    opsets: Mapping[str, int]
    values: ChainMap[str, OnnxValue | onnx.TensorProto | None] = field(default_factory=ChainMap)
    """An initializer is read on first use. None is what a refused node would have given."""
    producers: dict[str, onnx.NodeProto] = field(default_factory=dict)
    depth: int = 0

    def lookup(self, name: str) -> OnnxValue:
        """What a node may read. Shapes are fixed as nodes are converted."""
        if (value := self.result(name)).tensor.open_axes:
            raise UnsupportedLayerError(
                f"the size of {name!r} depends on the data, so it can only be the model's output"
            )
        return value

    def result(self, name: str) -> OnnxValue:
        require(name in self.values, f"it reads {name!r}, which nothing before it writes")
        value = self.values[name]
        if isinstance(value, onnx.TensorProto):
            value = self.values[name] = protos.value_of(value)
        if value is None:
            raise MissingValueError
        return value

    def producer(self, name: str) -> onnx.NodeProto | None:
        return self.producers.get(name)

    def graph_name(self, role: str) -> str:
        return f"{role}_{next(self.conversion.numbers)}"

    def inline(
        self, graph: onnx.GraphProto, values: Mapping[str, OnnxValue], builder: OnnxBuilder
    ) -> list[OnnxValue]:
        own = self.values.new_child({**{each.name: each for each in graph.initializer}, **values})
        nested = self._nested(builder=builder, values=own)
        names = [each.name for each in graph.output]
        nested.convert(graph.node, names)
        return list(map(nested.lookup, names))

    def call(
        self, operator: str, inputs: Sequence[OnnxValue | None], attributes: Mapping[str, Any]
    ) -> OnnxValue:
        names = [f"input_{n}" if value else "" for n, value in enumerate(inputs)]
        proto = helper.make_node(operator, names, ["output"], **attributes)
        values = ChainMap[str, Any](dict(zip(names, inputs, strict=True)))
        nested = self._nested(opsets={"": _CALLED_OPSET}, values=values)
        nested._node(proto, {"output"})
        return nested.lookup("output")

    def convert(self, nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> None:
        """Goes on past a node that is refused, so that all such nodes can be named at once."""
        live, needed = protos.live_nodes(nodes, outputs)
        for proto in live:
            name = layer_name(proto)
            self.builder.begin(None, name)
            first = len(self.builder.layers)
            try:
                self._checked(proto, needed)
            except (LayerError, MissingValueError) as error:
                for output in proto.output:
                    self.values.setdefault(output, None)
                if isinstance(error, LayerError):
                    refusal = NodeRefusal(protos.operator_name(proto), name, error)
                    self.conversion.refusals.append(refusal)
            else:
                self._name_result(proto, first)

    @property
    def _opset(self) -> int:
        return self.opsets.get("", 0)

    def _checked(self, proto: onnx.NodeProto, needed: set[str]) -> None:
        """Whatever is wrong with the node comes out as a `LayerError`."""
        try:
            with np.errstate(all="ignore"):
                self._node(proto, needed)
        except McutoolError as error:
            if isinstance(error.__cause__, LayerError):
                raise error.__cause__ from None
            if isinstance(error, UsageError):
                reason = error.cause.rstrip(".")
                raise UnsupportedLayerError(reason[0].lower() + reason[1:]) from error
            raise
        except _MALFORMED as error:
            raise InvalidLayerError(str(error).strip().partition("\n")[0][:200]) from error

    def _name_result(self, proto: onnx.NodeProto, first_layer: int) -> None:
        if len(self.builder.layers) > first_layer:
            old = self.builder.layers[-1].outputs[0]
            new = self.builder.named(old)
            for name in proto.output:
                if isinstance(value := self.values.get(name), OnnxValue) and value.tensor is old:
                    self.values[name] = replace(value, tensor=new)

    def _nested(self, **changes: Any) -> "Scope":
        limits.NESTING.check(self.depth + 1)
        return replace(self, producers={}, depth=self.depth + 1, **changes)

    def _node(self, proto: onnx.NodeProto, needed: set[str]) -> None:
        self.conversion.nodes += 1
        limits.TENSORS.check(self.conversion.nodes)
        operator = protos.operator_name(proto)
        function = self.conversion.functions.get((proto.domain, proto.op_type, proto.overload))
        if not (function or operator in converters() or operator in EXPANDED | CONSTANT_ONLY):
            self._refuse_operator(proto)
        inputs = [self.lookup(name) if name else None for name in proto.input]
        schema = None if function else schema_of(proto, self._opset)
        types = output_types(proto, schema, inputs, self._opset)
        self._assume(proto, types)
        given = {each.name: protos.attribute_value(each) for each in proto.attribute}
        defaults = default_attributes(schema)
        shapes = list(map(protos.static_shape, types))
        wanted = [name in needed for name in proto.output]
        node = Node(proto, self._opset, inputs, defaults | given, shapes, wanted, self)
        results = self._results(node, function, schema)
        for name, value in given.items():
            if name not in node.consumed and value != defaults.get(name):
                raise UnsupportedLayerError(f"its attribute {name!r} is not supported")
        for number, name in enumerate(proto.output):
            if wanted[number]:
                self._define(node, number, results[number] if number < len(results) else None)
                self.producers[name] = proto

    def _results(
        self, node: Node, function: onnx.FunctionProto | None, schema: defs.OpSchema | None
    ) -> Sequence[OnnxValue | None]:
        operator = protos.operator_name(node.proto)
        converter = None if function else converters().get(operator)
        may_fold = converter.folds if converter else operator in CONSTANT_ONLY
        if may_fold and all(each.is_constant for each in node.operands):
            node.ignore(*node.attributes)
            folded = fold(node)
            self.conversion.folded_bytes += sum(each.tensor.nbytes for each in folded)
            limits.ONNX_BYTES.check(self.conversion.folded_bytes)
            return folded
        if converter:
            results = converter.convert(node, self.builder)
            return [results] if isinstance(results, OnnxValue) else results
        if operator in CONSTANT_ONLY:
            raise UnsupportedLayerError(with_substitute("its inputs must be constant", operator))
        node.ignore(*node.attributes)
        return self._expand(node, function or standard_function(node, schema), schema)

    def _expand(
        self, node: Node, function: onnx.FunctionProto, schema: defs.OpSchema | None
    ) -> list[OnnxValue | None]:
        values = ChainMap[str, Any](dict(zip(function.input, node.inputs, strict=False)))
        nested = self._nested(opsets={**self.opsets, **opsets_of(function)}, values=values)
        wanted = [name for n, name in enumerate(function.output) if node.needs(n)]
        live, needed = protos.live_nodes(bound_nodes(function, node, schema), wanted)
        for proto in live:
            nested._node(proto, needed)
        return [nested.lookup(name) if name in wanted else None for name in function.output]

    def _define(self, node: Node, number: int, value: OnnxValue | None) -> None:
        if value is None:
            raise UnsupportedLayerError(f"its output {number} is not supported")
        name, inferred = node.proto.output[number], node.shapes[number]
        check_rank(name, value.rank)
        # Before opset 22, the inference counted a window that no runtime computes.
        if inferred not in (None, value.shape) and not node.attributes.get("ceil_mode"):
            raise UnsupportedLayerError(
                f"it would give the shape {value.shape}, where ONNX has {inferred}"
            )
        self.values[name] = value

    def _assume(self, proto: onnx.NodeProto, types: Sequence[onnx.TypeProto]) -> None:
        """Gives the outputs stand-ins, so that later nodes are checked if this one is refused."""
        for name, kind in zip(proto.output, types, strict=True):
            shape = protos.static_shape(kind)
            if name and shape is not None:
                dtype = protos.dtype_of(kind.tensor_type.elem_type)
                limits.ONNX_ELEMENTS.check(math.prod(shape), f"The tensor {name!r}")
                self.values[name] = OnnxValue.of(Tensor(name, dtype, shape))

    def _refuse_operator(self, proto: onnx.NodeProto) -> None:
        with contextlib.suppress(LayerError, MissingValueError, *_MALFORMED):
            inputs = [self.lookup(name) if name else None for name in proto.input]
            schema = schema_of(proto, self._opset)
            self._assume(proto, output_types(proto, schema, inputs, self._opset))
        operator = protos.operator_name(proto)
        raise UnsupportedLayerError(with_substitute("this operator is not supported", operator))


def claimed_operators() -> list[str]:
    return sorted({*converters(), *EXPANDED})
