"""Float kernels for the single-precision FPU. docs/kernels.md explains their design."""
