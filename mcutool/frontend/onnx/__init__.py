"""Reads an ONNX file as an ordinary Graph. `reader.read_onnx` is the way in."""
