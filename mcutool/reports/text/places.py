"""Says where a result came from, and how far its times can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcutool.device.testing.verdict import Method, Verdict
    from mcutool.reports.profile import Profile


def device(result: Verdict | Profile) -> str:
    """Nothing tells whether a port leads to hardware or to an emulator."""
    if result.port:
        return f"on the {result.board} device at {result.port}"
    return f"on the {result.board}{', through its probe' if result.has_mailbox else ' board'}"


def method_name(method: Method, port: str | None) -> str:
    return "by the device's counter" if port else method


def reset_clock(clock_hz: int | None) -> str:
    """Of a chip that mcutool has no driver for."""
    if clock_hz is None:
        return "Clock: the one that reset gives the chip, which could not be timed"
    return (
        f"Clock: about {clock_hz / 1e6:g} MHz, timed against this computer. "
        "It is the one that reset gives the chip, and may not be its fastest"
    )
