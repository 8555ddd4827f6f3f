"""Files that users bring and take away: circle and tflite models, and samples."""
