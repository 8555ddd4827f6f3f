"""Lays out what `quantize` found."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mcutool.reports.text.layout import columns, count

if TYPE_CHECKING:
    from mcutool.reports.quantization import QuantizationReport


def summary(result: QuantizationReport, output: Path) -> Iterator[str]:
    before, after = result.before, result.after
    rows = [
        ("", "Float", "Quantised"),
        ("Flash for constants", f"{before.constant_bytes:,} B", f"{after.constant_bytes:,} B"),
        ("RAM for arena and state", f"{before.ram_bytes:,} B", f"{after.ram_bytes:,} B"),
        (
            f"Estimated cycles on {result.cpu}",
            f"{before.estimated_cycles:,}",
            f"{after.estimated_cycles:,}",
        ),
    ]
    if before.accuracy is not None and after.accuracy is not None:
        rows.append(("Accuracy", f"{before.accuracy:.1%}", f"{after.accuracy:.1%}"))
    yield (
        f"Calibrated on {count(result.calibration_samples, 'sample')}, "
        f"and measured on {result.test_samples:,} others."
    )
    yield ""
    yield from columns(rows, right_aligned=(1, 2))
    yield ""
    for index, error in enumerate(result.errors):
        yield f"Error of out{index}: {error:.2%} of the float output, in root mean square"
    if result.agreement is not None:
        same = round(result.agreement * result.test_samples)
        yield f"Same top class: {same:,} of {result.test_samples:,}"
    if result.int4_weights:
        total = result.int4_weights + result.int8_weights
        share = result.int4_weights / total
        yield f"Weights at 4 bits: {result.int4_weights:,} of {total:,} ({share:.0%})"
    if result.float_layers:
        yield f"{count(len(result.float_layers), 'layer')} left in float, between conversions:"
        yield from (f"  {layer}" for layer in result.float_layers)
    yield f"Wrote {output}"
