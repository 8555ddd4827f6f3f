"""Says which nodes cannot be converted, and what to use in their place."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcutool.ir.graph import short_name
from mcutool.ops.refusal import InvalidLayerError, LayerError
from mcutool.support.errors import McutoolError, ModelError, UnsupportedError

_SHOWN = 40
_SUBSTITUTES = {
    "GridSample AffineGrid RoiAlign MaxRoiPool DeformConv": "use F.interpolate and slices",
    "MaxUnpool": "use nn.Upsample or nn.ConvTranspose2d",
    "LpPool GlobalLpPool": "use nn.AvgPool2d on powers",
    "NonZero Compress Unique": "use torch.where(mask, a, b), which keeps the shape",
    "Col2Im": "use nn.PixelShuffle or nn.ConvTranspose2d",
    "Scan": "use nn.GRU, nn.LSTM or a Python loop of fixed length",
    "Hardmax": "use argmax",
    "OneHot": "use nn.Embedding",
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial": (
        "call model.eval() before exporting, or make the noise an input"
    ),
    "DynamicQuantizeLinear MatMulInteger ConvInteger com.microsoft.DynamicQuantizeMatMul "
    "com.microsoft.DynamicQuantizeLSTM com.microsoft.MatMulIntegerToFloat": (
        "quantise statically, not dynamically"
    ),
    "SplitToSequence SequenceAt SequenceConstruct SequenceEmpty SequenceInsert "
    "ConcatFromSequence": "use torch.split with fixed sizes, torch.stack or torch.cat",
    "com.microsoft.FusedConv com.microsoft.FusedGemm com.microsoft.FusedMatMul": (
        "give the model as it was before onnxruntime optimised it"
    ),
}
_BY_OPERATOR = {name: text for names, text in _SUBSTITUTES.items() for name in names.split()}


@dataclass(frozen=True)
class NodeRefusal:
    operator: str
    name: str
    error: LayerError


def with_substitute(reason: str, operator: str) -> str:
    return f"{reason}; {_BY_OPERATOR[operator]}" if operator in _BY_OPERATOR else reason


def explain(refusals: Sequence[NodeRefusal], subject: str) -> McutoolError:
    """Nodes that are refused alike share a line."""
    names: dict[tuple[str, str], list[str]] = {}
    for each in refusals:
        names.setdefault((each.operator, str(each.error)), []).append(each.name)
    lines = [
        f"{short_name(operator)} {short_name(first)!r}"
        f"{f' and {len(rest)} more' * bool(rest)}: {reason}"
        for (operator, reason), (first, *rest) in names.items()
    ]
    if len(lines) > _SHOWN:
        lines[_SHOWN:] = [f"and {len(lines) - _SHOWN} more"]
    count = f"{len(refusals)} node{'s' * (len(refusals) > 1)}"
    listed = "".join(f"\n  {line}" for line in lines)
    if all(isinstance(each.error, InvalidLayerError) for each in refusals):
        remedy = "Check any --shape, or export it again."
        return ModelError(f"{subject} is inconsistent in {count}:{listed}", remedy)
    return UnsupportedError(
        f"{subject} has {count} that mcutool cannot run:{listed}",
        "Export it with others in their place: `mcutool ops --onnx` lists what runs.",
    )
