"""What a model file holds besides its graph: which of it a derived model keeps, and which not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mcutool.formats import schema
from mcutool.formats.files import Content, reporting_damage
from mcutool.formats.port_metadata import Sources, with_ports
from mcutool.ir.graph import Graph, Tensor
from mcutool.ir.graph.squash import subnet_of


def inherit(graph: Graph, source: Graph, copies: Mapping[Tensor, Tensor]) -> Graph:
    """Gives `graph` the metadata, appended files and own signatures of a model that it draws on.

    `copies` has what became of that model's inputs and outputs. What `graph` has already stays.
    """
    inputs = _positions(graph.inputs, [copies.get(each, each) for each in source.inputs])
    outputs = _positions(graph.outputs, [copies.get(each, each) for each in source.outputs])
    signatures = tuple(
        replace(
            each,
            inputs=_names(graph.inputs, inputs, each.inputs),
            outputs=_names(graph.outputs, outputs, each.outputs),
        )
        for each in source.signatures
        if each.graph is None
    )
    metadata = dict(source.metadata)
    if not _operators(graph) <= _operators(source):
        metadata.pop(schema.RUNTIME_VERSION, None)
    described = metadata.pop(schema.PORT_METADATA, None)
    is_clash = any(graph.attachments.get(k, v) != v for k, v in source.attachments.items())
    if described and not is_clash and (fitted := with_ports(described, inputs, outputs)):
        metadata[schema.PORT_METADATA] = fitted
    return replace(
        graph,
        exact_floats=graph.exact_floats or source.exact_floats,
        signatures=graph.signatures or signatures,
        metadata={**metadata, **graph.metadata},
        attachments={**source.attachments, **graph.attachments},
    )


def _operators(graph: Graph) -> set[tuple[str, int]]:
    return {(layer.kind, layer.version) for each in graph.walk() for layer in each.layers}


def _positions(new: Sequence[Tensor], old: Sequence[Tensor]) -> Sources:
    return list(map({tensor: index for index, tensor in enumerate(old)}.get, new))


def _names(
    tensors: Sequence[Tensor], sources: Sources, names: Sequence[str | None]
) -> tuple[str | None, ...]:
    """A new input or output goes by its tensor's name, made unlike the others."""
    taken, result = {names[index] for index in sources if index is not None}, []
    for tensor, index in zip(tensors, sources, strict=True):
        name = tensor.name
        while name in taken:
            name += "_"
        result.append(name if index is None else names[index])
        taken.add(result[-1])
    return tuple(result)


def find_lost(content: Content, source: Graph, written: Graph) -> Iterator[str]:
    """A phrase for each thing that the file of `source` holds, and that of `written` does not."""
    kept = {signature.name for signature in written.signatures}
    yield from (f"the signature {s.name!r}" for s in source.signatures if s.name not in kept)
    for name, data in source.attachments.items():
        if written.attachments.get(name) != data:
            yield f"the appended file {name!r}"
    with reporting_damage(content, "The model"):
        model = schema.table("Model").GetRootAs(content)
        kept = {*written.metadata, schema.EXACT_FLOATS, schema.RUNTIME_VERSION}
        kept -= schema.NUMBERED_METADATA
        for entry in map(model.Metadata, range(model.MetadataLength())):
            if (name := schema.text(entry.Name())) not in kept:
                yield f"the metadata {name!r}"
        if model.SubgraphsLength() > _stored_graphs(source):
            yield "graphs that nothing runs"
        graphs = map(model.Subgraphs, range(model.SubgraphsLength()))
        stored = (g.Tensors(n).Quantization() for g in graphs for n in range(g.TensorsLength()))
        if any(each and each.MinLength() and not each.ScaleLength() for each in stored):
            yield "the ranges recorded for quantising"


def _stored_graphs(main: Graph) -> int:
    """A squashed layer's subnet is in a file of its own."""
    entries = (main, *filter(None, (signature.graph for signature in main.signatures)))
    graphs = {each for entry in entries for each in entry.walk()}
    subnets = filter(None, (subnet_of(layer) for each in graphs for layer in each.layers))
    return len(graphs - {each for subnet in subnets for each in subnet.walk()})
