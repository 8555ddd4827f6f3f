"""The dependencies that have no wheel for Windows on Arm, and so are not installed there."""

import importlib.util
from dataclasses import dataclass

from mcutool.support.errors import BoardError

REMEDY = (
    'Run pip install "mcutool[native]", or ".[native]" in its source folder. On Windows on Arm, '
    "do that in an x64 Python."
)


@dataclass(frozen=True)
class Dependency:
    modules: tuple[str, ...]
    purpose: str
    alternative: str
    """What works without it."""

    @property
    def missing(self) -> list[str]:
        return [module for module in self.modules if importlib.util.find_spec(module) is None]

    def require(self) -> None:
        if missing := self.missing:
            raise BoardError(
                f"{self.purpose} needs {' and '.join(missing)}, which this Python does not have.",
                f"{REMEDY} {self.alternative}",
            )


UNICORN = Dependency(
    ("unicorn", "capstone"),
    "The built-in emulator",
    "Or use --on host, --on sim, or a board that runs in QEMU, such as mps2-an386.",
)
SOXR = Dependency(
    ("soxr",), "Resampling sound", "Or save the sound at the rate that the model takes."
)
PYOCD = Dependency(
    ("pyocd",),
    "A debug probe",
    "Or write firmware.hex from `mcutool build` with another tool, and add --no-flash.",
)
