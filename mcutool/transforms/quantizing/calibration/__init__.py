"""Chooses a float graph's scales and integer weights, from samples. It starts in `quantizer`."""
