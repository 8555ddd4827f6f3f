"""Int8 kernels for cores with Helium (MVE). docs/kernels.md lists them."""
