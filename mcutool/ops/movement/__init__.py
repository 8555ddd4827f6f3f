"""Operators that rearrange elements: as views, strided copies or gathers."""
