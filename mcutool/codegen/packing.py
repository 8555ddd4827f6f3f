"""Compiles a retrained model as its library was compiled, and keeps only the blob."""

from mcutool.backend.compiler import plan_to_fit
from mcutool.backend.plan import Plan
from mcutool.codegen.generate import generate_library
from mcutool.codegen.layout import SAME_COMMANDS, BlobLayout
from mcutool.codegen.runner import FIRMWARE_NAME
from mcutool.ir.graph import Graph
from mcutool.options.settings import Settings
from mcutool.support.errors import ModelError, UsageError
from mcutool.targets.cpu import find_cpu


def plan_update(
    graph: Graph, name: str, layout: BlobLayout, settings: Settings
) -> tuple[Plan, bytes]:
    """A blob is made only if all the rest comes out the same, so it cannot be read wrongly."""
    cpu, settings = find_cpu(layout.cpu), layout.settings(settings)
    try:
        fit = plan_to_fit(graph, cpu, None, settings)
    except UsageError as error:
        # Its remedy would be to change an option, and those are the library's.
        cause = f"{name!r} does not match the library, or suit its options. {error.cause}"
        raise ModelError(cause, SAME_COMMANDS) from error
    library = generate_library(fit.plan, FIRMWARE_NAME)
    assert library.layout is not None
    layout.require_same(library.layout, name)
    return fit.accept(), library.blob
