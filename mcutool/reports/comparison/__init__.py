"""How far one model is from another, at its outputs and in each layer."""
