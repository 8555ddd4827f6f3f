/* Stops a build that forbids unaligned accesses, which the DSP and Helium assembly makes. */
#ifndef MCU_UNALIGNED_H
#define MCU_UNALIGNED_H

#if defined(__ARM_FEATURE_DSP) && !defined(__ARM_FEATURE_UNALIGNED)
#error                                                                                             \
    "These kernels make unaligned accesses. Generate with --cpu cortex-m3 for ones that do not, \
or add -munaligned-access if CCR.UNALIGN_TRP is clear and the model uses only Normal memory."
#endif

#endif
