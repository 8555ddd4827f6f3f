"""Compiles circle, tflite and ONNX models to tested microcontroller firmware.

The names in `__init__.pyi` are the public API, and all else in the package is private. Each is
imported on first use, so that a command loads only what it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
