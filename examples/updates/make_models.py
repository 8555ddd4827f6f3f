"""Writes two int8 models of one architecture, as if the second had been retrained."""

from pathlib import Path

import numpy as np

import mcutool

Path("build").mkdir(exist_ok=True)
for name, gain in (("first", 1), ("retrained", 3)):
    b = mcutool.ModelBuilder(name)
    x = b.input((1, 4), dtype=mcutool.Quantized(0.0625 * gain, 0))
    weights = np.full((1, 4), gain / 4)
    mean = b.dense(x, weights, weight_layout="OI", dtype=mcutool.Quantized(0.125 * gain, -100))
    mcutool.save(b.finish(mean), f"build/{name}.circle")
