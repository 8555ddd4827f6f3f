"""Tuned C for any 32-bit core. docs/kernels/portable.md describes it."""
