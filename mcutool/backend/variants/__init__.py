"""Tuned stand-ins for kernels, and the choice among them. Each module here declares its own."""
