/* Stops a build for a core without the DSP extension. Both the C and the assembly have this. */
#ifndef MCU_DSP_REQUIRE_H
#define MCU_DSP_REQUIRE_H

#if !defined(__ARM_FEATURE_DSP)
#error "These kernels need the DSP extension. Check -mcpu, or generate the code for another CPU."
#endif

#endif
