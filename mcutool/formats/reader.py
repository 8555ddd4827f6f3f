"""Reads circle 0.3 to 0.10 and tflite. Uncompressed constants are views into the file."""

import contextlib
import itertools
import mmap
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mcutool.formats import compression, payload, schema
from mcutool.formats.attachments import read_attachments
from mcutool.formats.custom_options import read_custom_options
from mcutool.formats.files import Content, DamageError, identify, reporting_damage
from mcutool.formats.options import OptionError, read_options
from mcutool.formats.schema import Format, numbers, text
from mcutool.formats.signatures import Chooser, signature_named
from mcutool.formats.tensors import read_tensor
from mcutool.ir.graph import Array, Graph, Layer, Tensor
from mcutool.ir.graph.graph import Signature, number_layers
from mcutool.ir.graph.size import check_size
from mcutool.ir.graph.squash import SquashedOptions
from mcutool.ir.graph.verify import find_faults
from mcutool.support import limits
from mcutool.support.errors import ModelError

_DATA_FORMAT = 14
"""The place of a graph's layout until circle 0.6. Channels first is 1."""

_OFFSET_BYTES = 4


def read_bytes(
    content: Content, subject: str = "The model", choose: Chooser | None = None
) -> tuple[Graph, Format]:
    """The graph of the chosen signature, which carries the rest of the file."""
    file_format = identify(content, subject)
    with reporting_damage(content, subject):
        reader = _ModelReader(content, file_format, _File(content, subject))
        graph = reader.main_graph(choose or signature_named(None, subject))
        for each in {graph, *filter(None, (signature.graph for signature in graph.signatures))}:
            check_size(each, subject)
            for fault in find_faults(each):
                raise DamageError(fault)
    return replace(graph, attachments=read_attachments(memoryview(content), subject)), file_format


def _item(fetch: Callable[[int], Any], count: int, index: int, what: str) -> Any:
    """The bindings do not check indices."""
    if not 0 <= index < count:
        raise DamageError(f"it refers to {what} {index}, but has {count}")
    return fetch(index)


class _File:
    """What the readers of one file share, since squashed layers hold models within it."""

    def __init__(self, content: Content, subject: str) -> None:
        self._content, self._subject = content, subject
        self.graph_names: set[str] = set()
        self._layers = self._tensors = self._open_graphs = self._decompressed_bytes = 0

    @contextlib.contextmanager
    def reading(self, graph: Any) -> Iterator[None]:
        """Refuses a stored graph that goes past a limit, before any time is spent on it."""
        layers, tensors = graph.OperatorsLength(), graph.TensorsLength()
        if max(layers, tensors) * _OFFSET_BYTES > len(self._content):
            raise DamageError("a graph lists more than the file could hold")
        self._layers += layers
        self._tensors += tensors
        limits.LAYERS.check(self._layers, self._subject)
        limits.TENSORS.check(self._tensors, self._subject)
        limits.NESTING.check(self._open_graphs, self._subject)
        self._open_graphs += 1
        yield
        self._open_graphs -= 1

    def allow_decompressing(self, tensors: Iterable[Tensor]) -> None:
        """Refuses constants that would go past the limit, before any time is spent on them."""
        self._decompressed_bytes += sum(t.dtype.nbytes(abs(t.size)) for t in tensors)
        limits.WEIGHT_BYTES.check(self._decompressed_bytes, f"{self._subject}, once decompressed,")

    def release(self) -> None:
        """Gives back the memory of what has been read. Windows does so only when it runs short."""
        if sys.platform != "win32" and isinstance(self._content, mmap.mmap):
            self._content.madvise(mmap.MADV_DONTNEED)


class _ModelReader:
    def __init__(self, content: Content, file_format: Format, file: _File, depth: int = 0) -> None:
        """`depth` counts the squashed layers that this model lies within."""
        self.content = content
        self.format = file_format
        self.file = file
        self.depth = depth
        self._model = schema.table("Model").GetRootAs(content)
        self._graphs: dict[int, Graph | None] = {}
        self.main_index = 0
        self.metadata = self._read_metadata()
        self.compression = self.metadata.pop(compression.METADATA, None)

    def main_graph(self, choose: Chooser) -> Graph:
        count = self._model.SignatureDefsLength()
        limits.SIGNATURES.check(count)
        stored = [self._model.SignatureDefs(index) for index in range(count)]
        if (chosen := choose([text(each.SignatureKey()) for each in stored])) is not None:
            self.main_index = stored[chosen].SubgraphIndex()
        graph, metadata = self.graph(self.main_index), dict(self.metadata)
        if self.main_index:
            metadata.pop(schema.PORT_METADATA, None)  # It describes the first graph.
        is_exact = metadata.pop(schema.EXACT_FLOATS, None) is not None
        signatures = tuple(map(self._signature, stored))
        return replace(graph, exact_floats=is_exact, signatures=signatures, metadata=metadata)

    def _signature(self, stored: Any) -> Signature:
        index = stored.SubgraphIndex()
        graph, ports = self.graph(index), self._model.Subgraphs(index)

        def names(fetch: Callable[[int], Any], count: int, tensors: Any) -> tuple[str | None, ...]:
            limits.TENSORS.check(count)
            given = {each.TensorIndex(): text(each.Name()) for each in map(fetch, range(count))}
            return tuple(map(given.get, numbers(tensors)))

        return Signature(
            text(stored.SignatureKey()),
            names(stored.Inputs, stored.InputsLength(), ports.InputsAsNumpy()),
            names(stored.Outputs, stored.OutputsLength(), ports.OutputsAsNumpy()),
            None if index == self.main_index else graph,
        )

    def graph(self, index: int) -> Graph:
        if index not in self._graphs:
            self._graphs[index] = None
            stored = _item(self._model.Subgraphs, self._model.SubgraphsLength(), index, "graph")
            with self.file.reading(stored):
                self._graphs[index] = _GraphReader(self, stored, index).read()
        graph = self._graphs[index]
        if graph is None:
            raise DamageError("a graph calls itself")
        return graph

    def subnet(self, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> Graph:
        """The main graph, with a squashed layer's own tensors as its inputs and outputs."""
        stored = _item(self._model.Subgraphs, self._model.SubgraphsLength(), 0, "graph")
        self._graphs[0] = None
        with self.file.reading(stored):
            reader = _GraphReader(self, stored, 0)
            reader.bind(numbers(stored.InputsAsNumpy()), inputs)
            reader.bind(numbers(stored.OutputsAsNumpy()), outputs)
            graph = reader.read()
        if (graph.inputs, graph.outputs) != (inputs, outputs):
            raise payload.PayloadError("the subnet lists a tensor twice")
        return graph

    def unique_name(self, name: str) -> str:
        """A layer is known by its graph's name and its number, so nested graphs' names differ."""
        names = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        unique = next(each for each in names if each not in self.file.graph_names)
        self.file.graph_names.add(unique)
        return unique

    def _read_metadata(self) -> dict[str, bytes]:
        entries = list(map(self._model.Metadata, range(self._model.MetadataLength())))
        buffers = {index: self.buffer(index) for index in {entry.Buffer() for entry in entries}}
        if sum(data.size for data in buffers.values() if data is not None) > len(self.content):
            raise DamageError("its metadata is larger than the file")
        values = {index: b"" if data is None else data.tobytes() for index, data in buffers.items()}
        return {text(entry.Name()): values[entry.Buffer()] for entry in entries}

    def buffer(self, index: int) -> Array | None:
        if index == 0 and self._model.BuffersLength() == 0:
            return None
        stored = _item(self._model.Buffers, self._model.BuffersLength(), index, "buffer")
        if stored.Offset() > 1:
            return np.frombuffer(self.content, np.uint8, stored.Size(), stored.Offset())
        return stored.DataAsNumpy() if stored.DataLength() else None

    def custom_options(self, operator: Any) -> memoryview:
        """They lie after the flatbuffer where buffers do."""
        if (offset := operator.LargeCustomOptionsOffset()) > 1:
            size = operator.LargeCustomOptionsSize()
            return np.frombuffer(self.content, np.uint8, size, offset).data
        return memoryview(
            operator.CustomOptionsAsNumpy() if operator.CustomOptionsLength() else b""
        )

    def operator(self, index: int) -> tuple[str, str, int]:
        """The schema's name for an operator, its own name if it is custom, and its version."""
        model = self._model
        stored = _item(model.OperatorCodes, model.OperatorCodesLength(), index, "operator")
        code = schema.operator_code(stored.DeprecatedBuiltinCode(), stored.BuiltinCode())
        name = schema.OPERATOR_NAMES.get(code, f"OPERATOR_{code}")
        return name, text(stored.CustomCode()), stored.Version()


class _GraphReader:
    def __init__(self, model: _ModelReader, stored: Any, index: int) -> None:
        self._model = model
        self._stored = stored
        self._index = index
        self._is_main = index == model.main_index and model.depth == 0
        name = text(stored.Name()) or ("main" if self._is_main else f"graph_{index}")
        self._name = name if self._is_main else model.unique_name(name)
        self._operators = [stored.Operators(i) for i in range(stored.OperatorsLength())]
        self._inputs = numbers(stored.InputsAsNumpy())
        # Some exporters leave stale data in tensors that get their value at run time.
        self._computed = set(self._inputs).union(
            *(numbers(operator.OutputsAsNumpy()) for operator in self._operators)
        )
        self._tensors: dict[int, Tensor] = {}
        self._computed_variables: set[Tensor] = set()

    def bind(self, indices: list[int], tensors: tuple[Tensor, ...]) -> None:
        """Has `tensors` stand for the stored ones at `indices`, which must be like them."""
        own = self._named(indices, "port")
        if list(map(_form, own)) != list(map(_form, tensors)):
            raise payload.PayloadError("the subnet has other inputs or outputs than the layer")
        self._tensors.update(zip(indices, tensors, strict=True))

    def read(self) -> Graph:
        if self._is_channels_first():
            raise ModelError(
                f"The graph {self._name!r} is marked CHANNELS_FIRST, which circle has withdrawn.",
                "Export the model again with its channels last, as NHWC.",
            )
        self._decompress_listed()
        inputs = self._named(self._inputs, "input")
        layers = [self._layer(number, stored) for number, stored in enumerate(self._operators)]
        outputs = self._named(numbers(self._stored.OutputsAsNumpy()), "output")
        # A layer that only sets up a constant or state gives way to it.
        ready = self._decoded(layers) | self._dequantized_state(layers)
        layers = [each.reading(ready) for each in layers if ready.keys().isdisjoint(each.outputs)]
        outputs = tuple(ready.get(tensor, tensor) for tensor in outputs)
        place = "" if self._is_main else self._name
        return Graph(self._name, inputs, outputs, number_layers(layers, place))

    def _decompress_listed(self) -> None:
        if (metadata := self._model.compression) is None:
            return
        entries = {entry.tensor: entry for entry in compression.listed_in(metadata, self._index)}
        tensors = self._named(entries, "compressed")
        self._model.file.allow_decompressing(tensors)
        for (index, entry), tensor in zip(entries.items(), tensors, strict=True):
            self._tensors[index] = entry.decode(tensor, self._model.buffer(entry.value_buffer))

    def _decoded(self, layers: Iterable[Layer]) -> dict[Tensor, Tensor]:
        encoded = [each for layer in layers for each in compression.Encoded.of(layer)]
        distinct = {each.key: each for each in encoded}
        self._model.file.allow_decompressing(each.result for each in distinct.values())
        constants = {key: each.decode() for key, each in distinct.items()}
        return {each.result: constants[each.key] for each in encoded}

    def _dequantized_state(self, layers: Iterable[Layer]) -> dict[Tensor, Tensor]:
        """The converter stores a variable's first value as it does weights, behind a DEQUANTIZE.

        LiteRT dequantises a constant only once, so what later layers write there is kept.
        """
        return {
            layer.output: _state_from(layer.operands[0], layer.output)
            for layer in layers
            if layer.operator == "DEQUANTIZE" and len(layer.operands) == len(layer.outputs) == 1
            if layer.output in self._computed_variables and layer.operands[0].is_constant
        }

    def _is_channels_first(self) -> bool:
        table = self._stored._tab
        place = table.Offset(_DATA_FORMAT) if self._model.format is Format.CIRCLE else 0
        return bool(place and table.Bytes[table.Pos + place] == 1)

    def _layer(self, number: int, stored: Any) -> Layer:
        operator, custom_name, version = self._model.operator(stored.OpcodeIndex())
        role = f"{operator.lower()}_{number}"
        inputs = tuple(
            None if index == -1 else self._tensor(index, f"{role}/operand_{position}")
            for position, index in enumerate(numbers(stored.InputsAsNumpy()))
        )
        outputs = self._named(numbers(stored.OutputsAsNumpy()), f"{role}/output")
        try:
            options = read_options(stored, self._model.graph)
        except OptionError as error:
            raise DamageError(f"in layer {number}, {error}") from error
        if operator == "CUSTOM":
            data = self._model.custom_options(stored)
            if custom_name == SquashedOptions.name:
                subnet = self._subnet(number, data, tuple(filter(None, inputs)), outputs)
                options = SquashedOptions(subnet=subnet)
            else:
                options = read_custom_options(custom_name, bytes(data))
        intermediates = self._named(numbers(stored.IntermediatesAsNumpy()), f"{role}/inner")
        return Layer(
            operator, inputs, outputs, options, intermediates=intermediates, version=version
        )

    def _subnet(
        self, number: int, data: memoryview, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]
    ) -> Graph:
        if self._model.depth == payload.DEEPEST:
            raise DamageError(f"its squashed layers are nested more than {payload.DEEPEST} deep")
        try:
            file = payload.unwrap(data, self._model.file.release)
            if bytes(file[4:8]) != Format.CIRCLE.value:
                raise payload.PayloadError("the subnet is not a circle model")
            inner = _ModelReader(file, Format.CIRCLE, self._model.file, self._model.depth + 1)
            return inner.subnet(inputs, outputs)
        except payload.PayloadError as error:
            raise type(error)(f"in layer {number}, {error}") from error

    def _named(self, indices: Iterable[int], role: str) -> tuple[Tensor, ...]:
        return tuple(self._tensor(index, f"{role}_{n}") for n, index in enumerate(indices))

    def _tensor(self, index: int, role: str) -> Tensor:
        """A tensor that has no name is named after the first `role` that it is seen in."""
        if index not in self._tensors:
            stored = _item(self._stored.Tensors, self._stored.TensorsLength(), index, "tensor")
            name = text(stored.Name()) or role
            model, is_computed = self._model, index in self._computed
            self._tensors[index] = read_tensor(
                stored, name, is_computed, model.format, model.buffer
            )
            if is_computed and stored.IsVariable():
                self._computed_variables.add(self._tensors[index])
        return self._tensors[index]


def _state_from(first: Tensor, variable: Tensor) -> Tensor:
    zeros = first.quantization.zero_points if first.quantization and first.is_quantized else (0,)
    is_zero = not first.encoding and all(np.all(first.data == zero) for zero in set(zeros))
    refusal = None if is_zero else "state that starts from values other than zero"
    return replace(variable, shape=first.shape, is_variable=True, encoding=refusal)


def _form(tensor: Tensor) -> object:
    return tensor.dtype, tensor.shape, tensor.quantization, tensor.is_constant, tensor.is_variable
