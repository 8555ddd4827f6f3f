from .api.building import build, flash
from .api.comparing import compare
from .api.compilation import CompiledModel, Observation, Simulator, compile
from .api.conversion import convert, save
from .api.drawing import draw_boxes
from .api.features import add_features, compute_features
from .api.generating import generate
from .api.inspection import inspect
from .api.packing import pack
from .api.quantizing import quantize
from .api.reporting import report
from .api.running import evaluate, run
from .api.splitting import split, squash, unsquash
from .api.testing import profile, test
from .api.training import train
from .codegen.projects import Format
from .device.board_under_test import BoardUnderTest
from .device.checkup.diagnosis import Diagnosis, doctor
from .device.checkup.finding import Finding
from .device.testing.mismatches import Mismatch
from .device.testing.verdict import HiddenLayer, Timing, Verdict
from .device.training import Epoch, Trained
from .frontend.builder import ModelBuilder, Value
from .frontend.model import Model, load
from .frontend.types import Quantized
from .ir.graph.graph import Origin
from .ir.graph.info import TensorInfo
from .options.device import DeviceOptions, Where
from .options.extension import Extension
from .options.features import Features
from .options.preprocessing import Preprocessing
from .options.settings import Optimize, Settings
from .options.training import Loss, Optimizer, Training
from .plugins.declarations import CustomLayer, CustomOperator, ExternalLayer
from .reports.boxes import Detection
from .reports.build import BuildReport, Flashed, Generated, GeneratedModel, Packed
from .reports.catalog import (
    BoardInfo,
    OperatorForm,
    OperatorInfo,
    boards,
    onnx_operators,
    operators,
)
from .reports.comparison.result import Comparison, LayerComparison, OutputComparison
from .reports.dependence import WeightDependence
from .reports.evaluation import Evaluation
from .reports.inspection import GraphInfo, Inspection, LayerInfo
from .reports.page.facts import Report
from .reports.profile import LayerProfile, Profile, ProfileLimit
from .reports.quantization import ModelCost, QuantizationReport
from .reports.split import Part, Split, Squashed
from .reports.training_cost import TrainingCost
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
    "Comparison",
    "CompiledModel",
    "CustomLayer",
    "CustomOperator",
    "Data",
    "Detection",
    "DeviceOptions",
    "Diagnosis",
    "DoesNotFitError",
    "Epoch",
    "Evaluation",
    "Extension",
    "ExternalLayer",
    "Features",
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
    "LayerComparison",
    "LayerInfo",
    "LayerProfile",
    "Loss",
    "McutoolError",
    "Mismatch",
    "Model",
    "ModelBuilder",
    "ModelCost",
    "ModelError",
    "Observation",
    "OperatorForm",
    "OperatorInfo",
    "Optimize",
    "Optimizer",
    "Origin",
    "OutputComparison",
    "Packed",
    "Part",
    "PluginError",
    "Preprocessing",
    "Profile",
    "ProfileLimit",
    "QuantizationReport",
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
    "WeightDependence",
    "Where",
    "add_features",
    "boards",
    "build",
    "compare",
    "compile",
    "compute_features",
    "convert",
    "doctor",
    "draw_boxes",
    "evaluate",
    "flash",
    "generate",
    "inspect",
    "load",
    "onnx_operators",
    "operators",
    "pack",
    "profile",
    "quantize",
    "report",
    "run",
    "save",
    "split",
    "squash",
    "test",
    "train",
    "unsquash",
]
