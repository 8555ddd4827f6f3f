"""Gives every transient buffer an offset in one static arena."""

from mcutool.backend.plan.plan import Plan

__all__ = ["Plan"]
