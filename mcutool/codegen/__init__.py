"""Turns a planned program into a self-contained C library."""
