"""Writes peaks.circle into the current folder."""

from flatbuffers import flexbuffers

import mcutool

SHAPE = (1, 3, 32)
READINGS = mcutool.Quantized(1 / 32, -7)

b = mcutool.ModelBuilder("peaks")
acceleration = b.input(SHAPE, dtype=READINGS, name="acceleration")
options = flexbuffers.Dumps({"window": 5})
(despiked,) = b.custom(
    "MedianFilter", [acceleration], [(SHAPE, READINGS)], data=options, name="despiked"
)
time_axis = b.constant([2], dtype="int32", name="time_axis")
(peaks,) = b.operator("REDUCE_MAX", [despiked, time_axis])
mcutool.save(b.finish({"peaks": peaks}), "peaks.circle")
