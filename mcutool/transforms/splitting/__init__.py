"""Cuts a graph into graphs that run in turn. Later stages never learn of it."""
