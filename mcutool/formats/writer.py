"""Writes a graph as a circle 0.10 or tflite file."""

from collections.abc import Iterable
from typing import Any

import flatbuffers
import numpy as np

from mcutool.formats import payload, schema
from mcutool.formats.attachments import with_attachments
from mcutool.formats.custom_options import custom_bytes
from mcutool.formats.options import write_options
from mcutool.formats.schema import Format
from mcutool.ir.graph import Array, DType, Graph, Layer, Tensor
from mcutool.ir.graph.graph import Signature
from mcutool.ir.graph.options import CustomOptions, DilatedOptions, UnknownOptions
from mcutool.ir.graph.squash import subnet_of
from mcutool.support.errors import UnsupportedError

_VERSIONS = {Format.CIRCLE: 0, Format.TFLITE: 3}
_DATA_ALIGNMENT = 16


def write_bytes(graph: Graph, file_format: Format = Format.CIRCLE) -> bytes:
    """The same graph always gives the same bytes."""
    content = pack(_ModelWriter(graph, file_format).model(), file_format)
    return with_attachments(content, graph.attachments)


def pack(model: Any, file_format: Format) -> bytes:
    """The file that holds a schema `ModelT`."""
    model.version = _VERSIONS[file_format]
    builder = _AligningBuilder()
    builder.Finish(model.Pack(builder), file_identifier=file_format.value)
    return bytes(builder.Output())


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """Aligns vectors of bytes. The schema demands it for weights, and the bindings ignore that."""

    def CreateNumpyVector(self, values: Array) -> Any:  # noqa: N802
        if values.dtype == np.uint8:
            self.Prep(_DATA_ALIGNMENT, values.size)
        return super().CreateNumpyVector(values)


def _vector(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def _table(name: str, /, **values: object) -> Any:
    stored = schema.table(f"{name}T")()
    assert values.keys() <= vars(stored).keys()
    vars(stored).update(values)
    return stored


def _refuse(cause: str) -> UnsupportedError:
    return UnsupportedError(f"Cannot write the model: {cause}.", "Keep using the original file.")


class _ModelWriter:
    def __init__(self, graph: Graph, file_format: Format, depth: int = 0) -> None:
        self._format = file_format
        self._depth = depth
        self._graphs = [graph]
        self._buffers = {b"": 0}
        self._operators: dict[tuple[int, str | None, int], int] = {}

    def model(self) -> Any:
        main = self._graphs[0]
        signatures = [self._signature(each, each.graph or main) for each in main.signatures]
        # The list grows as layers name the graphs that they run.
        subgraphs = [self._graph(graph) for graph in self._graphs]
        entries = {**main.metadata, **({schema.EXACT_FLOATS: b"\1"} if main.exact_floats else {})}
        metadata = [
            _table("Metadata", name=name, buffer=self._buffer(data))
            for name, data in entries.items()
            if name not in schema.NUMBERED_METADATA
        ]
        codes = [
            _table(
                "OperatorCode",
                deprecatedBuiltinCode=min(code, schema.EXTENDED_OPERATOR),
                builtinCode=code,
                customCode=custom_name,
                version=version,
            )
            for code, custom_name, version in self._operators
        ]
        return _table(
            "Model",
            description="mcutool",
            subgraphs=subgraphs,
            operatorCodes=codes,
            signatureDefs=signatures or None,
            metadata=metadata or None,
            buffers=[
                _table("Buffer", data=_vector(data) if data else None) for data in self._buffers
            ],
        )

    def _signature(self, signature: Signature, graph: Graph) -> Any:
        index = {tensor: number for number, tensor in enumerate(graph.tensors())}

        def ports(names: Iterable[str | None], tensors: Iterable[Tensor]) -> list[Any]:
            return [
                _table("TensorMap", name=name, tensorIndex=index[tensor])
                for name, tensor in zip(names, tensors, strict=True)
                if name is not None
            ]

        return _table(
            "SignatureDef",
            signatureKey=signature.name,
            subgraphIndex=self._index_of(graph),
            inputs=ports(signature.inputs, graph.inputs),
            outputs=ports(signature.outputs, graph.outputs),
        )

    def _buffer(self, data: bytes) -> int:
        return self._buffers.setdefault(data, len(self._buffers))

    def _graph(self, graph: Graph) -> Any:
        index = {tensor: number for number, tensor in enumerate(graph.tensors())}
        return _table(
            "SubGraph",
            name=graph.name,
            tensors=[self._tensor(tensor) for tensor in index],
            inputs=[index[tensor] for tensor in graph.inputs],
            outputs=[index[tensor] for tensor in graph.outputs],
            operators=[self._layer(layer, index) for layer in graph.layers],
        )

    def _tensor(self, tensor: Tensor) -> Any:
        if tensor.encoding or tensor.dtype is DType.UNKNOWN:
            raise _refuse(f"{tensor.name!r} is {tensor.encoding or 'of an unknown type'}")
        data = b"" if tensor.data is None else tensor.data.tobytes()
        stored = _table(
            "Tensor",
            name=tensor.name,
            type=schema.DTYPE_CODES[tensor.dtype],
            shape=tensor.shape,
            buffer=self._buffer(data),
            isVariable=tensor.is_variable,
        )
        if tensor.open_axes:
            stored.shapeSignature = [
                -1 if axis in tensor.open_axes else size for axis, size in enumerate(tensor.shape)
            ]
        if tensor.quantization:
            stored.quantization = _table(
                "QuantizationParameters",
                scale=tensor.quantization.scales,
                zeroPoint=tensor.quantization.zero_points,
                quantizedDimension=tensor.quantization.axis,
            )
        return stored

    def _layer(self, layer: Layer, index: dict[Tensor, int]) -> Any:
        def indices(tensors: Iterable[Tensor | None]) -> list[int]:
            return [-1 if tensor is None else index[tensor] for tensor in tensors]

        code, options = schema.OPERATOR_CODES.get(layer.operator), layer.options
        if code is None or isinstance(options, UnknownOptions):
            raise _refuse(f"{layer.label} is not fully understood")
        if options and any(value is DType.UNKNOWN for value in vars(options).values()):
            raise _refuse(f"{layer.label} has an option that names an unknown type")
        if isinstance(options, DilatedOptions) and any(options.zeros):
            raise _refuse(f"{layer.label} has padding that no file can say")
        if code < 0 and self._format is Format.TFLITE:
            raise _refuse(f"{layer.label} exists only in circle")
        key = code, options.name if isinstance(options, CustomOptions) else None, layer.version
        stored = _table(
            "Operator",
            opcodeIndex=self._operators.setdefault(key, len(self._operators)),
            inputs=indices(layer.inputs),
            outputs=indices(layer.outputs),
            intermediates=indices(layer.intermediates) or None,
        )
        if subnet := subnet_of(layer):
            stored.customOptions = _vector(self._payload(layer, subnet))
        elif isinstance(options, CustomOptions):
            stored.customOptions = _vector(custom_bytes(options))
        elif options is not None:
            stored.builtinOptionsType, stored.builtinOptions = write_options(
                options, self._index_of
            )
        return stored

    def _index_of(self, graph: Graph) -> int:
        if graph not in self._graphs:
            self._graphs.append(graph)
        return self._graphs.index(graph)

    def _payload(self, layer: Layer, subnet: Graph) -> bytes:
        if self._format is Format.TFLITE:
            raise _refuse(f"{layer.label} is squashed, which only circle can be")
        if self._depth == payload.DEEPEST:
            raise _refuse(f"squashed layers would be nested more than {payload.DEEPEST} deep")
        model = _ModelWriter(subnet, Format.CIRCLE, self._depth + 1).model()
        return payload.wrap(pack(model, Format.CIRCLE))
