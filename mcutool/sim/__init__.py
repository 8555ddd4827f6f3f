"""Runs a planned program in NumPy."""
