/* Elementary functions in single precision, so that no image needs a maths library. */
#ifndef MCU_ELEMENTARY_H
#define MCU_ELEMENTARY_H

#include "element.h"

MCU_INLINE float mcu_float_from_bits(uint32_t bits)
{
    const union {
        uint32_t bits;
        float value;
    } both = {bits};
    return both.value;
}

/* For exponents from -126 to 127. */
MCU_INLINE float mcu_power_of_two(int32_t exponent)
{
    return mcu_float_from_bits((uint32_t)(exponent + 127) << 23);
}

/* exp(x) = 2^n * exp(r), with |r| <= ln(2) / 2 and exp(r) from its Taylor series. */
MCU_HELPER float mcu_exp(float x)
{
    if (!(x > -104.0f && x < 89.0f)) {
        return x < 0.0f ? 0.0f : x * MCU_INFINITY;
    }
    const int32_t n = (int32_t)(x * 1.44269504f + (x < 0.0f ? -0.5f : 0.5f));
    /* ln(2) is split so that its first part times n is exact. */
    const float r = (x - (float)n * 0.693145752f) - (float)n * 1.42860677e-6f;
    float series = 1.0f / 720 + r * (1.0f / 5040);
    series = 1.0f / 24 + r * (1.0f / 120 + r * series);
    series = 1.0f + r * (1.0f + r * (1.0f / 2 + r * (1.0f / 6 + r * series)));
    /* Two factors reach the exponents that one float cannot hold. */
    return series * mcu_power_of_two(n / 2) * mcu_power_of_two(n - n / 2);
}

#endif
