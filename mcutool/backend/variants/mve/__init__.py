"""Int8 kernels for cores with Helium (MVE). docs/kernels/helium.md explains their design."""
