"""Finds the PyTorch module that a node comes from."""

import re

import onnx

_SCOPES = "pkg.torch.onnx.name_scopes"
_PARAMETER = re.compile(r"(.+)\.(?:weight|bias)(?:_\w+)?")


def layer_name(node: onnx.NodeProto) -> str:
    """Such as `features.0`. A node outside any module goes by its own name."""
    return _from_scopes(node) or _from_path(node) or _from_weights(node) or _own_name(node)


def _from_scopes(node: onnx.NodeProto) -> str:
    """The default exporter lists the modules, from the outermost, and then the function."""
    listed = next((each.value for each in node.metadata_props if each.key == _SCOPES), "")
    scopes: list[str] = re.findall(r"'([^']*)'", listed)
    return scopes[-2] if len(scopes) > 1 else ""


def _from_path(node: onnx.NodeProto) -> str:
    """The TorchScript exporter writes /features/features.0/Conv, repeating a container's name."""
    if not node.name.startswith("/"):
        return ""
    scopes = node.name.split("/")[1:-1]
    following = [*scopes[1:], ""]
    return ".".join(s for s, inner in zip(scopes, following) if not inner.startswith(f"{s}."))  # noqa: B905


def _from_weights(node: onnx.NodeProto) -> str:
    found = filter(None, map(_PARAMETER.fullmatch, node.input[1:]))
    return next((each[1] for each in found), "")


def _own_name(node: onnx.NodeProto) -> str:
    return node.name.removeprefix("node_").removeprefix("/") or next(filter(None, node.output), "")
