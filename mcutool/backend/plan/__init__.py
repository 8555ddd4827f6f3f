"""Gives every transient buffer an offset in one static arena."""

from mcutool.backend.plan.plan import Plan
from mcutool.backend.plan.planner import plan_memory

__all__ = ["Plan", "plan_memory"]
