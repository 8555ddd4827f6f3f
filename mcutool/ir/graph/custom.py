"""The options of the custom operators that mcutool runs.

A file holds them as a FlexBuffers map, whose keys are the names of these fields.
"""

from dataclasses import field
from typing import ClassVar

from mcutool.ir.graph.options import CustomOptions


class MappedOptions(CustomOptions):
    """The base of those that are read from a map. `data` is empty unless they came from a file."""


class StatefulOptions(MappedOptions):
    """Of a layer that keeps state which is in no tensor."""


class BroadcastToOptions(MappedOptions):
    name: str = "BroadcastTo"


class SignalAutoScaleOptions(MappedOptions):
    name: str = "SignalFftAutoScale"


class SignalSquareRootOptions(MappedOptions):
    name: str = "SignalFilterBankSquareRoot"


class SignalWindowOptions(MappedOptions):
    name: str = "SignalWindow"
    shift: int


class SignalRfftOptions(MappedOptions):
    name: str = "SignalRfft"
    type_code: int = field(metadata={"key": "T"})
    """The schema's number for the type of the elements."""
    fft_length: int


class SignalEnergyOptions(MappedOptions):
    name: str = "SignalEnergy"
    start_index: int
    end_index: int


class SignalFilterBankOptions(MappedOptions):
    name: str = "SignalFilterBank"
    num_channels: int


class NoiseOptions(MappedOptions):
    """The fractions have `spectral_subtraction_bits` bits. The alternates are for odd channels."""

    smoothing: int
    one_minus_smoothing: int
    alternate_smoothing: int
    alternate_one_minus_smoothing: int
    min_signal_remaining: int
    smoothing_bits: int
    spectral_subtraction_bits: int
    clamping: bool


class SignalSubtractionOptions(NoiseOptions, StatefulOptions):
    name: str = "SignalFilterBankSpectralSubtraction"
    num_channels: int


class SignalPcanOptions(MappedOptions):
    name: str = "SignalPCAN"
    snr_shift: int


class SignalLogOptions(MappedOptions):
    name: str = "SignalFilterBankLog"
    output_scale: int
    input_correction_bits: int


class SignalFramerOptions(StatefulOptions):
    name: str = "SignalFramer"
    frame_size: int
    frame_step: int
    prefill: bool


class SignalStackerOptions(StatefulOptions):
    name: str = "SignalStacker"
    num_channels: int
    stacker_left_context: int
    stacker_right_context: int
    stacker_step: int


class SignalDelayOptions(StatefulOptions):
    name: str = "SignalDelay"
    delay_length: int


class FilterBankFramesOptions(MappedOptions):
    is_pure: ClassVar[bool] = True
    name: str = "MCUTOOL_FILTER_BANK_FRAMES"
    frame_step: int
    shift: int
    fft_length: int


class PcanFramesOptions(NoiseOptions):
    is_pure: ClassVar[bool] = True
    name: str = "MCUTOOL_PCAN_FRAMES"
    snr_shift: int
    output_scale: int
    input_correction_bits: int


class DetectionOptions(MappedOptions):
    name: str = "TFLite_Detection_PostProcess"
    max_detections: int
    max_classes_per_detection: int
    num_classes: int
    nms_score_threshold: float
    nms_iou_threshold: float
    y_scale: float
    x_scale: float
    h_scale: float
    w_scale: float
    detections_per_class: int = 100
    use_regular_nms: bool = False


class SuppressionByClassOptions(MappedOptions):
    name: str = "MCUTOOL_SUPPRESSION_BY_CLASS"
    boxes_per_class: int
    center_point_box: bool
