"""Compares a device with the simulator, layer by layer."""
