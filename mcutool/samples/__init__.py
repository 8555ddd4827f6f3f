"""Reads samples as users have them, and fits them to a model's tensors."""
