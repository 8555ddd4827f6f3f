"""Changes a model's inputs and outputs: puts channels last, ties state, or chooses shapes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mcutool.formats.extras import inherit
from mcutool.frontend.state import with_updates
from mcutool.ir.graph import Graph, Layer, Origin, Tensor
from mcutool.ir.graph.squash import inline_subnets
from mcutool.ir.graph.tensor import constant
from mcutool.ops.registry import find_operator
from mcutool.options.settings import Settings
from mcutool.support.errors import UsageError
from mcutool.transforms.axes import inverse, matching_axes, permuted
from mcutool.transforms.components import connected_to
from mcutool.transforms.passes.parts import CONVOLUTIONS, VIEWS
from mcutool.transforms.shapes.resolver import ports_by_key, resolve_shapes
from mcutool.transforms.substitution import substituted, substitutes_for

_IMAGE_INPUT = {
    **dict.fromkeys((*CONVOLUTIONS, "AVERAGE_POOL_2D", "MAX_POOL_2D"), 0),
    "TRANSPOSE_CONV": 2,
}
_KEEP_AXES = ("PAD", "PADV2", "MIRROR_PAD", "CONCATENATION", "SLICE", "SOFTMAX")

_Axis = tuple[Tensor, int]


def with_channels_last(graph: Graph) -> Graph:
    """For circle or tflite from PyTorch. Compiling cancels the transposes that this adds."""
    channels = _channel_axes(inline_subnets(graph))
    moved = [
        port
        for port in dict.fromkeys(graph.ports)
        if port.rank > 2 and (port, 1) in channels and (port, port.rank - 1) not in channels
    ]
    inner = {port: replace(port, name=f"{port.name} (channels first)") for port in moved}
    outer, before, after = {}, [], []
    for port in moved:
        last = (0, *range(2, port.rank), 1)
        outer[port] = replace(
            port,
            shape=permuted(port.shape, last),
            open_axes=tuple(map(last.index, port.open_axes)),
        )
        if port in graph.inputs:
            first = constant(inverse(last))
            before.append(Layer("TRANSPOSE", (outer[port], first), (inner[port],)))
        else:
            after.append(Layer("TRANSPOSE", (inner[port], constant(last)), (outer[port],)))
    changed = Graph(
        graph.name,
        substitutes_for(graph.inputs, outer),
        substitutes_for(graph.outputs, outer),
        (*before, *substituted(graph, inner).layers, *after),
    )
    return renumbered(inherit(changed, graph, outer)) if moved else graph


def _channel_axes(graph: Graph) -> set[_Axis]:
    """The axes, of any tensor, that a convolution or a pool has for its channels."""
    found: list[_Axis] = []
    for layer in graph.layers:
        if layer.operator in _IMAGE_INPUT:
            image = layer.optional_input(_IMAGE_INPUT[layer.operator])
            found += ((each, 3) for each in (image, *layer.outputs) if each)
    return connected_to(found, [pair for layer in graph.layers for pair in _same_axes(layer)])


def _same_axes(layer: Layer) -> Iterator[tuple[_Axis, _Axis]]:
    operator = find_operator(layer)
    if operator is None or len(layer.outputs) != 1 or not layer.operands:
        return
    source, result = layer.operands[0], layer.output
    if layer.operator == "TRANSPOSE" and layer.input(1).is_constant:
        for new, old in enumerate(layer.input(1).values().ravel().tolist()):
            yield (source, old % max(source.rank, 1)), (result, new)
    elif layer.operator in VIEWS and (axes := matching_axes(source.shape, result.shape)):
        yield from (((source, old), (result, new)) for old, new in axes.items())
        # With one channel, exporters write a reshape for the transpose.
        for first, last in (source, result), (result, source):
            has_one_channel = first.shape[1:2] == last.shape[-1:] == (1,)
            if has_one_channel and first.shape[-1] != 1:
                yield (first, 1), (last, last.rank - 1)
    elif operator.elementwise or layer.operator in _KEEP_AXES:
        for each in layer.operands:
            if each.rank == result.rank and not each.is_constant:
                yield from (((each, axis), (result, axis)) for axis in range(result.rank))


def with_ties(graph: Graph, ties: Sequence[str]) -> Graph:
    """Each is OUTPUT=INPUT. The two leave the ports, unless that would leave no output."""
    if not ties:
        return graph
    pairs = [_pair(graph, text) for text in ties]
    states = {port: replace(port, is_variable=True) for _, port in pairs}
    if len(states) < len(pairs):
        raise UsageError("An input is tied twice.", "Give each input one output.")
    tied = {result for result, _ in pairs}
    outputs = tuple(each for each in graph.outputs if each not in tied) or graph.outputs[:1]
    layers, updates = list(graph.layers), {}
    for result, port in pairs:
        value = states.get(result, result)
        if port.is_quantized and port.quantization != result.quantization:
            value = replace(port, name=f"{port.name} (next)")
            layers.append(Layer("QUANTIZE", (result,), (value,)))
        updates[states[port]] = value
    inputs = tuple(each for each in graph.inputs if each not in states)
    changed = substituted(Graph(graph.name, inputs, outputs, tuple(layers)), states)
    return renumbered(inherit(with_updates(changed, updates, "tied"), graph, {}))


def _pair(graph: Graph, text: str) -> tuple[Tensor, Tensor]:
    results, ports = ports_by_key(graph.outputs, "out"), ports_by_key(graph.inputs, "in")
    # A name may have an equals sign of its own.
    splits = ((text[:n].strip(), text[n + 1 :].strip()) for n, c in enumerate(text) if c == "=")
    for result, port in ((results[a], ports[b]) for a, b in splits if a in results and b in ports):
        if (result.describe(), result.is_quantized) != (port.describe(), port.is_quantized):
            raise UsageError(
                f"The output {result.name!r} is {result.describe()}, and the input {port.name!r} "
                f"is {port.describe()}.",
                "Tie an output to an input of the same type and shape.",
            )
        return result, port
    raise UsageError(
        f"{text!r} does not name an output and then an input.",
        f"Write OUTPUT=INPUT, with one of {list(results)} and one of {list(ports)}.",
    )


def with_shapes(graph: Graph, shapes: Mapping[str, Sequence[int]]) -> Graph:
    """As if it had been exported with these sizes for its open axes."""
    if not shapes:
        return graph
    _, findings = resolve_shapes(inline_subnets(graph), Settings(shapes=shapes, passes=False))
    return substituted(graph, {t: replace(t, shape=shape) for t, shape in findings.shapes.items()})


def renumbered(graph: Graph, name: str = "") -> Graph:
    """Each layer keeps its name. One that was added goes by its output's."""
    graph = graph.map_nested(lambda nested: renumbered(nested, nested.name))
    layers = (
        replace(layer, origins=(Origin(name, number, layer.kind, layer.display_name),))
        for number, layer in enumerate(graph.layers)
    )
    return replace(graph, layers=tuple(layers))
