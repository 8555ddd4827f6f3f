"""Puts a stage of features before a model, in ordinary layers. `attach` is the way in."""
