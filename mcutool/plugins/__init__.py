"""Gives layers to functions that users write: custom operators, and other engines."""
