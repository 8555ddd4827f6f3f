"""What an input, an output or a piece of state is for."""

import enum


class Role(enum.Enum):
    MODEL = enum.auto()
    """The model's own input, output or recurrent state. A transform adds the others."""
    HISTORY = enum.auto()
    """State that holds the recent frames of a sliding window."""
    TRAINING_TARGET = enum.auto()
    TRAINING_MODE = enum.auto()
    """The input that says whether to train, or only to infer."""
    TRAINING_LOSS = enum.auto()
    TRAINING_STATE = enum.auto()
    """Weights and the optimiser's state, laid out as a checkpoint."""
