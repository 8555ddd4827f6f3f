"""Lays generated sources out as a build system expects them."""

from typing import Literal

Format = Literal["plain", "cmake", "zephyr", "arduino", "platformio", "esp-idf", "pico-sdk"]
