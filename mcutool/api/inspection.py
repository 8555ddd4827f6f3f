"""Describes a model layer by layer, whether or not mcutool can run it."""

from mcutool.frontend.model import Model, graph_of, load_any_signature
from mcutool.options.settings import DEFAULTS, Settings
from mcutool.reports.inspection import Inspection, inspect_graph
from mcutool.support.outputs import StrPath
from mcutool.transforms.splitting.squash import find_subnet


def inspect(
    model: Model | StrPath, *, subnet: int | str | None = None, settings: Settings = DEFAULTS
) -> Inspection:
    """Lists the layers as the file has them, with their final shapes.

    With `subnet`, the number or name of a squashed layer, it lists what that layer carries.
    """
    model = load_any_signature(model, settings)
    graph = graph_of(model) if subnet is None else find_subnet(graph_of(model), subnet)
    name = model.name if subnet is None else f"{graph.name} of {model.name}"
    return inspect_graph(graph, settings, name, model.format)
