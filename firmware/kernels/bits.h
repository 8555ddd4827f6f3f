#ifndef MCU_BITS_H
#define MCU_BITS_H

#include "element.h"

/* How many bits a number needs. */
MCU_INLINE int32_t mcu_bit_length(uint32_t x)
{
#if defined(__GNUC__) && defined(__ARM_FEATURE_CLZ)
    return x == 0 ? 0 : 32 - __builtin_clz(x);
#else
    int32_t length = 0;

    for (int32_t half = 16; half > 0; half /= 2) {
        if (x >> half != 0) {
            x >>= half;
            length += half;
        }
    }
    return length + (int32_t)x;
#endif
}

#endif
