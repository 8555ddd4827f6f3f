"""Operators that multiply by weights. All lower to the kernels of `ops.conv`."""
