"""The most that mcutool takes. `docs/limits.md` lists these, and a test holds it to them."""

from dataclasses import dataclass

from mcutool.support.errors import DoesNotFitError, InputError, McutoolError, UnsupportedError

_MIB = 1 << 20
_SPLIT = "Export a smaller model, or this one in parts."
_SEVERAL_FILES = "Give fewer samples, or spread them over several files."


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str
    error: type[McutoolError] = UnsupportedError

    def check(self, count: int, subject: str = "The model") -> None:
        if count > self.most:
            cause = f"{subject} has {count:,} {self.unit}, and the limit is {self.most:,}."
            raise self.error(cause, self.remedy)


FILE_BYTES = Limit(2048 * _MIB, "bytes", _SPLIT)
ONNX_BYTES = Limit(512 * _MIB, "bytes of ONNX and its constants", _SPLIT)
ONNX_ELEMENTS = Limit(64 * _MIB, "elements", "Make its tensors smaller.")
LAYERS = Limit(20_000, "layers", _SPLIT)
TENSORS = Limit(100_000, "tensors", _SPLIT)
SIGNATURES = Limit(1_000, "signatures", _SPLIT)
RANK = Limit(16, "axes", "Merge some of its axes, and export the model again.")
NESTING = Limit(16, "or more levels of nested graphs", "Export it with flatter control flow.")
WEIGHT_BYTES = Limit(256 * _MIB, "bytes of weights", "Quantise it, or cut it with `mcutool split`.")
RAM_BYTES = Limit(
    256 * _MIB, "bytes of tensors in use at once", "Make its tensors smaller.", DoesNotFitError
)
ATTACHED_BYTES = Limit(16 * _MIB, "bytes of appended files", "Export it without them.")
LARGEST_TENSOR = 64 * _MIB
"""In bytes. It keeps kernels' indices within int32. Only the layers that touch more are refused."""

SAMPLE_BYTES = Limit(1024 * _MIB, "bytes of samples", _SEVERAL_FILES, InputError)
TEXT_BYTES = Limit(128 * _MIB, "bytes of text", "Save the samples as .npy or .npz.", InputError)
PIXELS = Limit(80_000_000, "pixels", "Scale the picture down.", InputError)
