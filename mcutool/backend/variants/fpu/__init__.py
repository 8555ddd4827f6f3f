"""Float kernels for the single-precision FPU. docs/kernels.md lists them."""
