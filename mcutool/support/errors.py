"""The failures that mcutool reports. Each says what went wrong and what to do about it."""

from typing import ClassVar


class McutoolError(Exception):
    """The base of every failure that is not a bug in mcutool."""

    exit_status: ClassVar[int] = 2

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


class UsageError(McutoolError):
    """An argument names something that does not exist or cannot be used."""


class ModelError(McutoolError):
    """The model file is missing, damaged or not a model."""


class UnsupportedError(McutoolError):
    """The model is sound, but has layers that mcutool cannot run."""


class InputError(McutoolError):
    """Samples cannot be read, or do not suit the model."""


class PluginError(McutoolError):
    """A plugin cannot be loaded, fails, or gives something other than it must."""


class DoesNotFitError(McutoolError):
    """The model needs more RAM or flash than it may have."""


class InferenceError(McutoolError):
    """The model stopped with an error status on this input."""


class ToolchainError(McutoolError):
    """A compiler or linker is missing, or failed."""

    exit_status = 3


class BoardError(McutoolError):
    """A board, real or emulated, is absent or does not answer as it should."""

    exit_status = 3
