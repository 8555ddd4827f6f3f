"""Turns a model of a whole window into one that takes a few new frames a call. See `transform`."""
