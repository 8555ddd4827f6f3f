"""Trades time for RAM: which steps overlap their inputs, run as streams or use leaner variants."""

from mcutool.backend.schedule.goals import plan_program

__all__ = ["plan_program"]
