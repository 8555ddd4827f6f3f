"""Which variant the estimates favour, with memory left out of account."""

from mcutool.backend.variants.registry import estimates


def fastest_routine(kernel, cpu, allow_costly=False):
    """The variant with the lowest estimate, or the portable kernel where none applies."""
    cycles = estimates(kernel, cpu, allow_costly)
    return min(cycles, key=cycles.__getitem__).of(kernel) if cycles else kernel
