"""Int8 kernels for cores with Helium (MVE). docs/kernels.md explains their design."""
