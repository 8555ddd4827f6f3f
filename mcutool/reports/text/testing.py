"""Lays out what `test` found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import count, layer_number
from mcutool.reports.text.places import device, method_name, reset_clock

if TYPE_CHECKING:
    from mcutool.device.testing.verdict import HiddenLayer, Timing, Verdict

_MISMATCHES_SHOWN = 4
_REFERENCES = {"simulator": "the simulator", "expected": "the expected outputs"}
_REASONS = {
    "fused": "fused, so checked only through the layer that it runs with",
    "removed": "removed at build time",
    "external": "inside an external layer, so checked only through that layer's outputs",
    "no result": "has no result of its own",
    "not run": "not reached by these samples",
}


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
        named = (
            str(alike[0]) if len(alike) == 1 else f"layers {', '.join(map(layer_number, alike))}"
        )
        yield f"    not {named}: {_REASONS[reason]}"


def _headline(result: Verdict) -> str:
    place = {
        "sim": "in the simulator only (no C and no hardware ran)",
        "host": "on this computer (not hardware)",
        "emulator": f"on the emulated {result.board} (not hardware)",
        "board": device(result),
    }[result.on]
    samples = count(result.samples, "sample")
    if not result.references:
        return f"RAN {samples} {place}, with nothing to compare them with"
    if not result.mismatches:
        references = " and ".join(_REFERENCES[each] for each in result.references)
        return f"PASS {place}: {samples} agreed with {references}"
    failed = len({mismatch.sample for mismatch in result.mismatches})
    return f"FAIL {place}: {failed} of {samples} differed"


def _mismatches(result: Verdict) -> Iterator[str]:
    for mismatch in result.mismatches[:_MISMATCHES_SHOWN]:
        yield from mismatch.describe()
    if rest := result.mismatches[_MISMATCHES_SHOWN:]:
        yield f"--json lists {count(len(rest), 'more difference')}"


def _time(timing: Timing, port: str | None) -> str:
    if timing.cycles is None:
        return f"{timing.instructions:,} instructions (the emulator gives no cycles)"
    duration = f", {timing.milliseconds:,.2f} ms" if timing.milliseconds is not None else ""
    return f"{timing.cycles:,} cycles{duration} ({method_name(timing.method, port)})"
