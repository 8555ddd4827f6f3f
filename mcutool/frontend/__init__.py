"""Lowers layers, as frameworks describe them, to ordinary circle operators."""
