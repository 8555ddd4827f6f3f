"""Int8 kernels for cores with the DSP extension. docs/kernels.md lists them."""
