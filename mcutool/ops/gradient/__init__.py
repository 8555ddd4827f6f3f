"""The operators of a backward pass, in float32. Only training makes them."""
