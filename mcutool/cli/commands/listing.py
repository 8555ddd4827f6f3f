"""The commands that list a model's layers, the boards, the operators and the tools."""

import mcutool
from mcutool.cli.options import DEFAULT_PORTS, ModelFile, Plugins, PortOptions, Signature
from mcutool.cli.terminal import show
from mcutool.reports.text import listing as view


def inspect(
    model: ModelFile,
    /,
    *,
    json: bool = False,
    open: str | None = None,
    signature: Signature = None,
    plugin: Plugins = (),
    ports: PortOptions = DEFAULT_PORTS,
) -> None:
    """List the layers in execution order, with their tensors, weights and MACs.

    Example: `mcutool inspect model.circle`

    Parameters
    ----------
    json
        Print JSON.
    open
        List the layers inside this squashed layer, given by number or name.
    """
    inspection = mcutool.inspect(
        model if signature is None else mcutool.load(model, signature=signature),
        subnet=open,
        settings=ports.settings(plugin),
    )
    show(*(inspection.to_json().split("\n") if json else view.listing(inspection)))


def boards() -> None:
    """List the boards.

    Example: `mcutool boards`
    """
    show(*view.boards(mcutool.boards()))


def ops(*, markdown: bool = False, onnx: bool = False) -> None:
    """List the operators, with the types, reference and tolerance of each.

    Example: `mcutool ops`

    Parameters
    ----------
    markdown
        Print the table that the manual has.
    onnx
        List the ONNX operators that are converted to those.
    """
    if onnx:
        show(*mcutool.onnx_operators())
        return
    show(*(view.operator_table if markdown else view.operators)(mcutool.operators()))


def doctor() -> None:
    """List compilers, emulators, probes and ports, and what to install or permit.

    Example: `mcutool doctor`
    """
    show(*view.diagnosis(mcutool.doctor()))
