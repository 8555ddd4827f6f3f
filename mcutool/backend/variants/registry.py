"""Finds the variants that can run a kernel, and what each would cost. The schedule chooses."""

import functools
import importlib
import pkgutil
from typing import Any

from mcutool.ir.program import Kernel, Storage, Variant
from mcutool.ops.fixedpoint import INT32_MAX
from mcutool.ops.window import WindowKernel
from mcutool.targets.cpu import Cpu


@functools.cache
def variants() -> tuple[type[Variant[Any]], ...]:
    """Every variant that a module of this package defines, in a fixed order."""
    package = importlib.import_module(__package__)
    return tuple(
        value
        for module in pkgutil.walk_packages(package.__path__, f"{__package__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, type)
        and issubclass(value, Variant)
        and value.__module__ == module.name
        and hasattr(value, "source")
    )


def estimates(
    kernel: Kernel, cpu: Cpu, allow_costly: bool = False
) -> dict[type[Variant[Any]], int]:
    """The cycles of each variant that can run the kernel."""
    if has_distant_taps(kernel):
        return {}
    return {
        variant: cycles
        for variant in variants_for(type(kernel))
        if (allow_costly or not variant.is_costly)
        and (variant.suits_updates or not kernel.is_updatable)
        and (cycles := variant.cost(kernel, cpu)) is not None
        and not (variant.over_read and _reads_external(kernel))
    }


@functools.cache
def variants_for(kind: type[Kernel]) -> tuple[type[Variant[Any]], ...]:
    return tuple(variant for variant in variants() if variant.replaces is kind)


def has_distant_taps(kernel: Kernel) -> bool:
    """Whether a tap's offset in bytes along a line, padding or not, could leave int32."""
    if not isinstance(kernel, WindowKernel):
        return False
    x = kernel.window.x
    columns = abs(x.padding) + x.output * x.stride + x.taps * x.dilation
    return kernel.input.dtype.nbytes(columns * kernel.window.input_channels) > INT32_MAX


def _reads_external(kernel: Kernel) -> bool:
    read = (operand.view for operand in kernel.operands() if operand.is_read)
    return any(view.buffer.storage is Storage.EXTERNAL for view in read)
