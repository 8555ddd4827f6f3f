"""Lays out what `run`, `test` and `profile` found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.ir.graph import Origin, short_name
from mcutool.reports.text.layout import columns, count, reset_clock

if TYPE_CHECKING:
    from mcutool.device.testing.verdict import HiddenLayer, Method, Timing, Verdict
    from mcutool.ir.graph.info import TensorInfo
    from mcutool.reports.evaluation import Evaluation
    from mcutool.reports.profile import LayerProfile, Profile

_MISMATCHES_SHOWN = 4
_REFERENCES = {"simulator": "the simulator", "expected": "the expected outputs"}
_RESOURCES = {"time": "time", "ram": "RAM", "flash": "flash", "slice": "a slice"}
_REASONS = {
    "fused": "fused, so checked only through the layer that it runs with",
    "removed": "removed at build time",
    "external": "inside an external layer, so checked only through that layer's outputs",
    "no result": "has no result of its own",
    "not run": "not reached by these samples",
}


def values(tensors: Sequence[TensorInfo], result: Evaluation) -> Iterator[str]:
    import numpy as np

    for index, (tensor, arrays) in enumerate(zip(tensors, result.real_outputs, strict=True)):
        kind = f"{tensor.dtype}{list(tensor.shape)}{', as real values' if tensor.scales else ''}"
        yield f"out{index}  {short_name(tensor.name)}  {kind}"
        for name, array in zip(result.samples, arrays, strict=True):
            text = np.array2string(
                np.squeeze(array), max_line_width=100, formatter={"float_kind": "{:.6g}".format}
            )
            lines = text.split("\n")
            yield from [f"{name}  {text}"] if len(lines) == 1 else [name, *lines]


def summary(result: Evaluation) -> Iterator[str]:
    total = len(result.samples)
    for name, share in (("Accuracy", result.accuracy), ("Agreement", result.agreement)):
        if share is not None:
            yield f"{name}: {round(share * total):,} of {total:,} ({share:.1%})"
    for index, difference in enumerate(result.largest_differences or ()):
        yield f"out{index} differs from what is expected by at most {difference:.6g}"


def verdict(result: Verdict, before: Verdict | None = None) -> Iterator[str]:
    """`before` is the one that it updates, whose list of layers need not be said again."""
    yield _headline(result)
    yield from _mismatches(result)
    if result.saved_input:
        yield f"Saved {result.saved_input}: give it to --input to repeat the first difference"
    if result.compared_layers or result.hidden_layers:
        layers = count(len(result.compared_layers) + len(result.hidden_layers), "layer")
        yield f"Compared {len(result.compared_layers):,} of {layers}"
    is_repeat = before is not None and before.hidden_layers == result.hidden_layers
    yield from () if is_repeat else _hidden(result.hidden_layers)
    if result.timing:
        yield f"Time: {_time(result.timing, result.port)}"
    if result.has_mailbox:
        yield reset_clock(result.clock_hz)
    if result.stack_bytes is not None:
        bound = (
            f", of a bound of {result.stack_bound_bytes:,} B" if result.stack_bound_bytes else ""
        )
        yield f"Stack: {result.stack_bytes:,} B used with the test runner{bound}"
    for update in result.updates:
        yield f"With the weights of {update.model}, sent to the running firmware:"
        yield from (f"    {line}" for line in verdict(update, result))


def _hidden(layers: Sequence[HiddenLayer]) -> Iterator[str]:
    """A line for each reason."""
    for reason in dict.fromkeys(each.reason for each in layers):
        alike = [each.layer for each in layers if each.reason == reason]
        named = str(alike[0]) if len(alike) == 1 else f"layers {', '.join(map(_number, alike))}"
        yield f"    not {named}: {_REASONS[reason]}"


def _number(layer: Origin) -> str:
    return f"{layer.graph}:{layer.number}" if layer.graph else str(layer.number)


def _headline(result: Verdict) -> str:
    place = {
        "sim": "in the simulator only (no C and no hardware ran)",
        "host": "on this computer (not hardware)",
        "emulator": f"on the emulated {result.board} (not hardware)",
        "board": _device(result),
    }[result.on]
    samples = count(result.samples, "sample")
    if not result.references:
        return f"RAN {samples} {place}, with nothing to compare them with"
    if not result.mismatches:
        references = " and ".join(_REFERENCES[each] for each in result.references)
        return f"PASS {place}: {samples} agreed with {references}"
    failed = len({mismatch.sample for mismatch in result.mismatches})
    return f"FAIL {place}: {failed} of {samples} differed"


def _device(result: Verdict | Profile) -> str:
    """Nothing tells whether a port leads to hardware or to an emulator."""
    if result.port:
        return f"on the {result.board} device at {result.port}"
    return f"on the {result.board}{', through its probe' if result.has_mailbox else ' board'}"


def _method(method: Method, port: str | None) -> str:
    return "by the device's counter" if port else method


def _mismatches(result: Verdict) -> Iterator[str]:
    for mismatch in result.mismatches[:_MISMATCHES_SHOWN]:
        yield from mismatch.describe()
    if rest := result.mismatches[_MISMATCHES_SHOWN:]:
        yield f"--json lists {count(len(rest), 'more difference')}"


def _time(timing: Timing, port: str | None) -> str:
    if timing.cycles is None:
        return f"{timing.instructions:,} instructions (the emulator gives no cycles)"
    duration = f", {timing.milliseconds:,.2f} ms" if timing.milliseconds is not None else ""
    return f"{timing.cycles:,} cycles{duration} ({_method(timing.method, port)})"


def profile(result: Profile) -> Iterator[str]:
    unit = "Instructions" if result.cycles is None else "Cycles"
    yield _heading(result)
    if result.has_mailbox:
        yield reset_clock(result.clock_hz)
    yield ""
    total = _figures(result, result, unit)
    rows = [["Layer", "Operator", *total, "Kernel", "Name"]]
    reasons = dict.fromkeys(each.why_plain for each in result.layers if each.why_plain)
    marks = {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}
    for each in result.layers:
        mark = f" {marks[each.why_plain]}" if each.why_plain else ""
        rows.append(
            [
                "+".join(map(_number, each.layers)),
                "+".join(origin.operator for origin in each.layers),
                *_figures(each, result, unit).values(),
                (", ".join(each.kernels) or "none") + mark,
                " + ".join(short_name(o.name) for o in each.layers) or "(an output of the model)",
            ]
        )
    rows.append(["Total", "", *total.values(), "", ""])
    yield from columns(rows, right_aligned=range(2, 2 + len(total)))
    yield ""
    if marks:
        yield from (f"{mark} On a plain kernel: {reason}." for reason, mark in marks.items())
        yield ""
    yield from columns(_totals(result), right_aligned=(1,))
    if result.limits:
        exceeded = [_RESOURCES[limit.resource] for limit in result.limits if not limit.is_met]
        yield (
            f"FAIL: over the limit on {', '.join(exceeded)}" if exceeded else "PASS: within limits"
        )


def _totals(result: Profile) -> Iterator[list[str]]:
    def against_limit(resource: str, form: str) -> str:
        for limit in result.limits:
            if limit.resource == resource:
                return f": {'within' if limit.is_met else 'OVER'} {form.format(limit.most)}"
        return ""

    method = _method(result.method, result.port)
    if result.cycles is None:
        yield ["Time", f"{result.instructions:,}", "instructions"]
    elif result.milliseconds is None:
        yield ["Time", f"{result.cycles:,}", f"cycles, {method}"]
    else:
        unit = f"ms, {method}"
        yield ["Time", f"{result.milliseconds:,.3f}", unit + against_limit("time", "{:,g} ms")]
    if (longest := result.longest_slice_cycles) is not None:
        unit = "cycles in the longest, modelled"
        yield ["Slice", f"{longest:,}", unit + against_limit("slice", "{:,}")]
    if result.ram_bytes is None or result.flash_bytes is None:
        yield ["Arena", f"{result.arena_bytes:,}", "B; your linker's map has the RAM and flash"]
        return
    parts = f"B, with {result.arena_bytes:,} of arena, all other variables and the stack"
    yield ["RAM", f"{result.ram_bytes:,}", parts + against_limit("ram", "{:,} B")]
    parts = "B, with start-up code and the test runner"
    yield ["Flash", f"{result.flash_bytes:,}", parts + against_limit("flash", "{:,} B")]


def _heading(result: Profile) -> str:
    clock = f"{result.clock_hz / 1e6:g} MHz" if result.clock_hz else "an unknown clock"
    counted = "counted" if result.port else "measured"
    emulated = f"on the emulated {result.board} (not hardware)"
    return (
        f"{result.model} "
        + {
            "measured": f"{_device(result)}: cycles {counted} by its counter, at {clock}",
            "modelled": f"{emulated}: exact instructions, and modelled cycles at {clock}",
            "instructions": f"{emulated}: instruction counts, not cycles",
        }[result.method]
    )


def _figures(part: Profile | LayerProfile, whole: Profile, unit: str) -> dict[str, str]:
    """The cells of a row, by their headings."""
    work, all_work = (
        (each.instructions if unit == "Instructions" else each.cycles) or 0
        for each in (part, whole)
    )
    cells = {"MACs": f"{part.macs:,}" if part.macs else ""}
    if whole.instructions is not None:
        cells["Instructions"] = f"{part.instructions:,}"
    cells[unit] = f"{work:,}"
    cells[f"{unit}/MAC"] = f"{work / part.macs:.2f}" if part.macs else ""
    if whole.milliseconds is not None:
        cells["ms"] = f"{part.milliseconds:.3f}"
    cells["Share"] = f"{work / all_work:.1%}" if all_work else ""
    return cells
