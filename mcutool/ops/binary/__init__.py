"""Elementwise operators of two or more operands, which broadcast."""
