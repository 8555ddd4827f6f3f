"""Operators, and the kernels that they lower to. Each family has a module here and a C header."""
