"""Draws a model, its memory plan and its costs as one HTML page."""
