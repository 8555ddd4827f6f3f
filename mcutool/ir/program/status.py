"""What the C API and its kernels return. The numbers are public, and never change."""

import enum


class Status(enum.Enum):
    OK = 0
    BAD_ARENA = 1
    BAD_INDEX = 2
    BAD_SHAPE = 3
    BAD_VALUE = 4
    ITERATION_LIMIT = 5
    BAD_BUFFER = 6
    NOT_FINITE = 7
    BAD_LABEL = 8
    BAD_CHECKPOINT = 9
    BAD_WEIGHTS = 10
    OTHER_LAYOUT = 11
    UNFINISHED = 12
    USER_FUNCTION = 128
    """The base to which the status of a user's function is added."""

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


TRAINING_STATUSES = (Status.NOT_FINITE, Status.BAD_LABEL, Status.BAD_CHECKPOINT)
UPDATE_STATUSES = (Status.BAD_WEIGHTS, Status.OTHER_LAYOUT)

_MEANINGS = {
    Status.OK: "success",
    Status.BAD_ARENA: "the arena is null, too small or not aligned, or init was not called",
    Status.BAD_INDEX: "an index that comes from data is out of range",
    Status.BAD_SHAPE: "a size that comes from data is impossible, or beyond its planned bound",
    Status.BAD_VALUE: "an integer operation has no result, as when dividing by zero",
    Status.ITERATION_LIMIT: "a loop reached its iteration limit",
    Status.BAD_BUFFER: "a caller's buffer is unbound, too small, not aligned, or overlaps another",
    Status.NOT_FINITE: "a loss or a gradient is not finite",
    Status.BAD_LABEL: "a label is not one of the classes, or a probability is not from 0 to 1",
    Status.BAD_CHECKPOINT: "a checkpoint is torn, or is of another model or version",
    Status.BAD_WEIGHTS: "a blob of weights is missing, not aligned, cut short or damaged",
    Status.OTHER_LAYOUT: "a blob of weights was packed for another library",
    Status.UNFINISHED: "a slice has run, and the inference has more",
    Status.USER_FUNCTION: "a function of yours failed; its own status, if 1 to 127, is added",
}


class KernelError(Exception):
    """Raised by a simulated kernel where its C returns a status other than OK."""

    def __init__(self, status: Status) -> None:
        super().__init__(status.meaning)
        self.status = status
