"""TFLite Micro's signal operators, with its rounding and its wrapping to the last bit."""
