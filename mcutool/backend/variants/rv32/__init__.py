"""Int8 layers in RV32IM assembly. Estimates are of instructions. docs/kernels.md describes them.

The code and the choice of variant depend on a layer's geometry alone. All that follows from the
values of its weights and scales is in parameters and tables.
"""
