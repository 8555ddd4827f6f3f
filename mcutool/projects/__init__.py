"""Lays generated sources out as a build system expects them."""

from mcutool.projects.layouts import Format, lay_out
from mcutool.projects.project import Member, Project

__all__ = ["Format", "Member", "Project", "lay_out"]
