"""Lays the result of `test` out as lines of text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import count

if TYPE_CHECKING:
    from mcutool.device.testing.verdict import Timing, Verdict

_MISMATCHES_SHOWN = 4
_REFERENCES = {"simulator": "the simulator", "expected": "the expected outputs"}
_REASONS = {
    "fused": "fused, so checked only through the layer that it runs with",
    "removed": "removed at build time",
    "external": "inside an external layer, so checked only through that layer's outputs",
    "no result": "has no result of its own",
    "not run": "not reached by these samples",
}


def verdict(result: Verdict) -> Iterator[str]:
    yield _headline(result)
    yield from _mismatches(result)
    if result.saved_input:
        yield f"Saved {result.saved_input}: give it to --input to repeat the first difference"
    if result.compared_layers or result.hidden_layers:
        layers = count(len(result.compared_layers) + len(result.hidden_layers), "layer")
        yield f"Compared {len(result.compared_layers):,} of {layers}"
    for hidden in result.hidden_layers:
        yield f"    not {hidden.layer}: {_REASONS[hidden.reason]}"
    if result.timing:
        yield f"Time: {_time(result.timing)}"
    if result.stack_bytes is not None:
        bound = (
            f", of a bound of {result.stack_bound_bytes:,} B" if result.stack_bound_bytes else ""
        )
        yield f"Stack: {result.stack_bytes:,} B used with the test runner{bound}"


def _headline(result: Verdict) -> str:
    place = {
        "sim": "in the simulator only (no C and no hardware ran)",
        "host": "on this computer (not hardware)",
        "emulator": f"on the emulated {result.board} (not hardware)",
        "board": f"on the {result.board} board",
    }[result.on]
    samples = count(result.samples, "sample")
    if not result.references:
        return f"RAN {samples} {place}, with nothing to compare them with"
    if result.passed:
        references = " and ".join(_REFERENCES[each] for each in result.references)
        return f"PASS {place}: {samples} agreed with {references}"
    failed = len({mismatch.sample for mismatch in result.mismatches})
    return f"FAIL {place}: {failed} of {samples} differed"


def _mismatches(result: Verdict) -> Iterator[str]:
    for mismatch in result.mismatches[:_MISMATCHES_SHOWN]:
        yield from mismatch.describe()
    if rest := result.mismatches[_MISMATCHES_SHOWN:]:
        yield f"--json lists {count(len(rest), 'more difference')}"


def _time(timing: Timing) -> str:
    if timing.cycles is None:
        return f"{timing.instructions:,} instructions (the emulator gives no cycles)"
    duration = f", {timing.milliseconds:,.2f} ms" if timing.milliseconds is not None else ""
    return f"{timing.cycles:,} cycles{duration} ({timing.method})"
