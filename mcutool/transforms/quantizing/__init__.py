"""From float layers to integer ones, with a file's own scales or with those that samples give.

`integers` is the one rewrite. `conversions` finds its scales in a graph that has QUANTIZE and
DEQUANTIZE layers, and the package `calibration` finds them, and the weights, from samples.
"""
