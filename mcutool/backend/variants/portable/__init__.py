"""Tuned C for any 32-bit core. docs/kernels.md describes it."""
