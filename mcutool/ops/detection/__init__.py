"""Choosing the best of many: the largest values, and boxes that do not overlap."""
