/* Powers of floats and of integers, with no maths library. */
#ifndef MCU_BINARY_POWER_H
#define MCU_BINARY_POWER_H

#include "../elementary.h"

/* The first 12 bits of a float. The product of two such numbers is exact. */
MCU_INLINE float mcu_leading_half(float x)
{
    return mcu_float_from_bits(mcu_bits_of_float(x) & UINT32_C(0xfffff000));
}

/* exp(y * log(x)), for a finite x above zero. The exponential would magnify a rounding of the
 * product a hundred times, so the logarithm and the product are each kept as a sum of two. */
MCU_INLINE float mcu_positive_power(float x, float y)
{
    /* As in mcu_log, log(x) = n * ln(2) + 2 * atanh(s). */
    const mcu_float_parts_t parts = mcu_float_parts(x);
    const bool above_root_two = parts.significand > 0xb504f3;
    const float n = (float)(parts.exponent + above_root_two);
    const float f = (float)parts.significand * (above_root_two ? 0x1p-24f : 0x1p-23f) - 1.0f;
    const float divisor = 2.0f + f, s = f / divisor, z = s * s;
    const float divisor_high = mcu_leading_half(divisor), s_high = mcu_leading_half(s);
    const float divisor_low = f - (divisor_high - 2.0f);
    const float s_low = ((f - s_high * divisor_high) - s_high * divisor_low) / divisor;
    const float series = 2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9 + z * (2.0f / 11)));
    const float tail = 2.0f * s_low + s * z * (2.0f / 3 + z * series) + n * MCU_LN2_LOW;
    const float log_high = mcu_leading_half(n * MCU_LN2_HIGH + 2.0f * s_high + tail);
    const float log_low = ((n * MCU_LN2_HIGH - log_high) + 2.0f * s_high) + tail;

    if (mcu_fabs(y * log_high) > 128.0f) {
        return y * log_high < 0.0f ? 0.0f : MCU_INFINITY;
    }
    const float y_high = mcu_leading_half(y);
    const float high = y_high * log_high, low = (y - y_high) * log_high + y * log_low;
    const float product = high + low;
    return mcu_exp(product) * (1.0f + ((high - product) + low));
}

MCU_INLINE float mcu_power_by_squaring(float x, int32_t exponent)
{
    float result = 1.0f, factor = exponent < 0 ? 1.0f / x : x;

    for (int32_t rest = exponent < 0 ? -exponent : exponent; rest != 0; rest >>= 1) {
        if ((rest & 1) != 0) {
            result *= factor;
        }
        factor *= factor;
    }
    return result;
}

/* As C's powf. A whole power that a float can hold is exact: its exponent is at most 15, since
 * 3^16 needs 26 bits, or its base is a power of two. */
MCU_HELPER float mcu_power(float x, float y)
{
    const float base = mcu_fabs(x), size = mcu_fabs(y);
    const bool is_whole = mcu_trunc(y) == y;
    const bool is_power_of_two = (mcu_bits_of_float(x) & 0x7fffff) == 0;

    if (is_whole && (is_power_of_two ? size < 256.0f : y >= -2.0f && y <= 15.0f)) {
        return mcu_power_by_squaring(x, (int32_t)y);
    }
    if (x == 1.0f) {
        return x;
    }
    if (x != x || y != y || (x < 0.0f && base <= FLT_MAX && !is_whole)) {
        return MCU_NAN;
    }
    float result;
    if (base == 1.0f) {
        result = base;
    } else if (base == 0.0f || base > FLT_MAX) {
        result = (base == 0.0f) == (y < 0.0f) ? MCU_INFINITY : 0.0f;
    } else if (size == 0.5f) {
        result = y < 0.0f ? 1.0f / mcu_sqrt(base) : mcu_sqrt(base);
    } else {
        result = mcu_positive_power(base, y);
    }
    const bool is_odd = is_whole && size < 0x1p24f && ((int32_t)y & 1);
    return is_odd ? mcu_copysign(result, x) : result;
}

/* It wraps. */
MCU_INLINE uint32_t mcu_integer_power(uint32_t base, uint32_t exponent)
{
    uint32_t result = 1;

    for (; exponent != 0; exponent >>= 1, base *= base) {
        if (exponent & 1) {
            result *= base;
        }
    }
    return result;
}

#endif
