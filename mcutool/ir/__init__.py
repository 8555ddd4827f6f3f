"""The two intermediate forms: a Graph of layers, and a Program of kernel calls."""
