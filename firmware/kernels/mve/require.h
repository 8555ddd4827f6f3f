/* Stops a build that cannot run Helium code. Both the C and the assembly include this. */
#ifndef MCU_MVE_REQUIRE_H
#define MCU_MVE_REQUIRE_H

#if !defined(__ARM_FEATURE_MVE)
#error                                                                                             \
    "These kernels need Helium (MVE). Build with -mcpu=cortex-m55, -mfloat-abi=hard or softfp, \
and no -mfpu, or generate the code for cortex-m33."
#endif

#endif
