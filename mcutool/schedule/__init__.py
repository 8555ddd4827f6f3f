"""Trades time for RAM: which steps overlap their inputs, run as streams or use leaner variants."""

from mcutool.schedule.goals import schedule

__all__ = ["schedule"]
