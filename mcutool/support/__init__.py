"""Errors, limits, writing files whole, and child processes. It knows no models."""
