"""Programs boards through pyOCD, which is slow to import and so waits until a probe is needed."""

from mcutool.device.flashing.probes import Probe, choose_probe, find_probes, no_board, probe_behind

__all__ = ["Probe", "choose_probe", "find_probes", "no_board", "probe_behind"]
