"""Compiles a retrained model as its library was compiled, and keeps only the blob."""

from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.layout import BlobLayout
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.ir.graph import Graph
from mcutool.options.settings import Settings
from mcutool.targets.cpu import find_cpu


def plan_update(
    graph: Graph, name: str, layout: BlobLayout, settings: Settings
) -> tuple[Plan, bytes]:
    """A blob is made only if all the rest comes out the same, so it cannot be read wrongly."""
    fit = plan_to_fit(graph, find_cpu(layout.cpu), None, layout.settings(settings))
    library = generate_library(fit.plan, FIRMWARE_NAME)
    assert library.layout is not None
    layout.require_same(library.layout, name)
    return fit.accept(), library.blob
