"""Target directives that make a library's assembly independent of the assembler's options."""

from mcutool.codegen.render import render
from mcutool.targets.cpu import Feature


def target_preamble(needs: Feature) -> str:
    """Selects the oldest architecture that has `needs`, which links with code for any later one."""
    directives, macros = [".arch armv6-m"], ["__thumb__"]
    if needs & (Feature.DSP | Feature.FPU | Feature.MVE):
        directives = [".arch armv8.1-m.main" if Feature.MVE in needs else ".arch armv7e-m"]
        macros.append("__ARM_FEATURE_DSP")
    if Feature.FPU in needs:  # Only C that was compiled for an FPU calls these kernels.
        directives.append(".fpu fpv4-sp-d16")
        macros.append("__ARM_FP")
    if Feature.MVE in needs:
        directives += [".arch_extension dsp", ".arch_extension mve"]
        macros.append("__ARM_FEATURE_MVE")
    return render("projects/target.S.j2", directives=directives, macros=macros)
