from .api.authoring import ModelBuilder, Value
from .api.board_under_test import BoardUnderTest
from .api.building import BuildReport, build
from .api.catalog import BoardInfo, OperatorForm, OperatorInfo, boards, operators
from .api.compilation import CompiledModel, compile
from .api.conversion import convert, save
from .api.diagnosis import Diagnosis, doctor
from .api.evaluation import Evaluation, evaluate
from .api.flashing import Flashed, flash
from .api.generating import Generated, GeneratedModel, generate
from .api.inspection import GraphInfo, Inspection, LayerInfo, inspect
from .api.mismatches import Mismatch
from .api.model import Model, load
from .api.profiling import LayerProfile, Profile, profile
from .api.reporting import Report, report
from .api.running import run
from .api.samples import Data
from .api.simulator import Observation, Simulator
from .api.splitting import Part, Split, split
from .api.squashing import Squashed, squash, unsquash
from .api.testing import test
from .api.trainable import TrainingCost
from .api.training import Epoch, Trained, train
from .api.verdict import HiddenLayer, Timing, Verdict
from .authoring.types import Quantized
from .checkup.finding import Finding
from .errors import (
    BoardError,
    DoesNotFitError,
    InferenceError,
    InputError,
    McutoolError,
    ModelError,
    PluginError,
    ToolchainError,
    UnsupportedError,
    UsageError,
)
from .extension import Extension
from .graph.graph import Origin
from .graph.info import TensorInfo
from .places import Where
from .plugins.declarations import CustomLayer, CustomOperator, ExternalLayer
from .preprocessing import Preprocessing
from .projects import Format
from .settings import Optimize, Settings
from .training.options import Loss, Optimizer, Training

__all__ = [
    "BoardError",
    "BoardInfo",
    "BoardUnderTest",
    "BuildReport",
    "CompiledModel",
    "CustomLayer",
    "CustomOperator",
    "Data",
    "Diagnosis",
    "DoesNotFitError",
    "Epoch",
    "Evaluation",
    "Extension",
    "ExternalLayer",
    "Finding",
    "Flashed",
    "Format",
    "Generated",
    "GeneratedModel",
    "GraphInfo",
    "HiddenLayer",
    "InferenceError",
    "InputError",
    "Inspection",
    "LayerInfo",
    "LayerProfile",
    "Loss",
    "McutoolError",
    "Mismatch",
    "Model",
    "ModelBuilder",
    "ModelError",
    "Observation",
    "OperatorForm",
    "OperatorInfo",
    "Optimize",
    "Optimizer",
    "Origin",
    "Part",
    "PluginError",
    "Preprocessing",
    "Profile",
    "Quantized",
    "Report",
    "Settings",
    "Simulator",
    "Split",
    "Squashed",
    "TensorInfo",
    "Timing",
    "ToolchainError",
    "Trained",
    "Training",
    "TrainingCost",
    "UnsupportedError",
    "UsageError",
    "Value",
    "Verdict",
    "Where",
    "boards",
    "build",
    "compile",
    "convert",
    "doctor",
    "evaluate",
    "flash",
    "generate",
    "inspect",
    "load",
    "operators",
    "profile",
    "report",
    "run",
    "save",
    "split",
    "squash",
    "test",
    "train",
    "unsquash",
]
