"""Lays results out as lines of text. A view prints nothing, and imports nothing slow."""
