"""The four places where a model can run."""

from typing import Literal

Where = Literal["sim", "host", "emulator", "board"]
