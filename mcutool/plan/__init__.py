"""Gives every transient buffer an offset in one static arena."""

from mcutool.plan.plan import Plan
from mcutool.plan.planner import plan_memory

__all__ = ["Plan", "plan_memory"]
