"""Float kernels for the single-precision FPU. docs/kernels/fpu.md explains their design."""
