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
from .api.profiling import LayerProfile, Profile, profile
from .api.reporting import Report, report
from .api.running import run
from .api.simulator import Observation, Simulator
from .api.splitting import Part, Split, split
from .api.squashing import Squashed, squash, unsquash
from .api.testing import test
from .api.training import Epoch, Trained, train
from .backend.trainable import TrainingCost
from .codegen.projects import Format
from .device.checkup.finding import Finding
from .device.testing.mismatches import Mismatch
from .device.testing.verdict import HiddenLayer, Timing, Verdict
from .frontend.builder import ModelBuilder, Value
from .frontend.model import Model, load
from .frontend.types import Quantized
from .ir.graph.graph import Origin
from .ir.graph.info import TensorInfo
from .options.extension import Extension
from .options.places import Where
from .options.preprocessing import Preprocessing
from .options.settings import Optimize, Settings
from .options.training import Loss, Optimizer, Training
from .plugins.declarations import CustomLayer, CustomOperator, ExternalLayer
from .samples.data import Data
from .support.errors import (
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
