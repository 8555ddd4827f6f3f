"""A limit of Thumb-2 that decides how far the assembly may unroll."""

LARGEST_OFFSET = 4095
"""How far beyond its base register a load or store can reach."""
