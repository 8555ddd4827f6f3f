"""Elementwise operators of one operand, and conversions between types."""
