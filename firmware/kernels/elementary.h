/* Elementary functions in single precision, so that no image needs a maths library.
 *
 * Each is within a few units in the last place over its whole range, and treats infinities, NaN,
 * signed zeros and subnormals as C's own functions do.
 */
#ifndef MCU_ELEMENTARY_H
#define MCU_ELEMENTARY_H

#include "element.h"

#define MCU_SIGN_BIT UINT32_C(0x80000000)
/* ln(2) is split so that its first part times any exponent is exact. */
#define MCU_LN2_HIGH 0.693145752f
#define MCU_LN2_LOW 1.42860677e-6f

typedef union {
    uint32_t bits;
    float value;
} mcu_float_bits_t;

MCU_INLINE float mcu_float_from_bits(uint32_t bits)
{
    const mcu_float_bits_t both = {.bits = bits};
    return both.value;
}

MCU_INLINE uint32_t mcu_bits_of_float(float value)
{
    const mcu_float_bits_t both = {.value = value};
    return both.bits;
}

MCU_INLINE float mcu_fabs(float x)
{
    return mcu_float_from_bits(mcu_bits_of_float(x) & ~MCU_SIGN_BIT);
}

MCU_INLINE float mcu_copysign(float magnitude, float sign)
{
    return mcu_float_from_bits((mcu_bits_of_float(magnitude) & ~MCU_SIGN_BIT) |
                               (mcu_bits_of_float(sign) & MCU_SIGN_BIT));
}

/* The float that the bits of a float16 stand for. */
MCU_INLINE float mcu_float_of_half(uint32_t half)
{
    const uint32_t magnitude = half & 0x7FFF;
    /* The exponent's bias grows by 112. That of infinity and NaN stays all ones. */
    const uint32_t normal = (magnitude << 13) + ((magnitude < 0x7C00 ? 112u : 224u) << 23);
    const uint32_t bits =
        magnitude < 0x0400 ? mcu_bits_of_float((float)magnitude * 0x1p-24f) : normal;
    return mcu_float_from_bits(bits | (half << 16 & MCU_SIGN_BIT));
}

/* For exponents from -126 to 127. */
MCU_INLINE float mcu_power_of_two(int32_t exponent)
{
    return mcu_float_from_bits((uint32_t)(exponent + 127) << 23);
}

/* significand * 2^(exponent - 23), with the significand in [2^23, 2^24). */
typedef struct {
    uint32_t significand;
    int32_t exponent;
} mcu_float_parts_t;

/* `x` is finite and above zero. */
MCU_INLINE mcu_float_parts_t mcu_float_parts(float x)
{
    const bool subnormal = x < FLT_MIN;
    const uint32_t bits = mcu_bits_of_float(subnormal ? x * 0x1p23f : x);
    const mcu_float_parts_t parts = {(bits & 0x7fffff) | 0x800000,
                                     (int32_t)(bits >> 23) - (subnormal ? 150 : 127)};
    return parts;
}

/* From 2^23 up, every float is whole. */
MCU_INLINE float mcu_trunc(float x)
{
    return mcu_fabs(x) < 0x1p23f ? mcu_copysign((float)(int32_t)x, x) : x;
}

MCU_INLINE float mcu_floor(float x)
{
    const float whole = mcu_trunc(x);
    return whole > x ? whole - 1.0f : whole;
}

#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP) && (__ARM_FP & 4)
/* The compiler's own square root would call the maths library to set errno. */
MCU_INLINE float mcu_sqrt(float x)
{
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
}
#else
/* One bit at a time, so that it rounds correctly, as an FPU does. */
MCU_HELPER float mcu_sqrt(float x)
{
    if (!(x > 0.0f && x <= FLT_MAX)) {
        return x < 0.0f ? MCU_NAN : x;
    }
    const mcu_float_parts_t parts = mcu_float_parts(x);
    uint32_t root = 0, rest = parts.significand << (1 + (parts.exponent & 1));
    for (uint32_t bit = UINT32_C(1) << 24; bit != 0; bit >>= 1, rest <<= 1) {
        if (2 * root + bit <= rest) {
            rest -= 2 * root + bit;
            root += bit;
        }
    }
    /* The root's leading bit adds one to the exponent. */
    return mcu_float_from_bits(((uint32_t)((parts.exponent >> 1) + 126) << 23) + (root + 1) / 2);
}
#endif

/* exp(r) - 1 from its Taylor series, for |r| <= ln(2) / 2. */
MCU_INLINE float mcu_exp_series(float r)
{
    float series = 1.0f / 720 + r * (1.0f / 5040);
    series = 1.0f / 24 + r * (1.0f / 120 + r * series);
    return r * (1.0f + r * (1.0f / 2 + r * (1.0f / 6 + r * series)));
}

/* exp(x) = 2^n * exp(r), with r small. */
MCU_HELPER float mcu_exp(float x)
{
    if (!(x > -104.0f && x < 89.0f)) {
        return x < 0.0f ? 0.0f : x * MCU_INFINITY;
    }
    const int32_t n = (int32_t)(x * 1.44269504f + (x < 0.0f ? -0.5f : 0.5f));
    const float r = (x - (float)n * MCU_LN2_HIGH) - (float)n * MCU_LN2_LOW;
    /* Two factors reach the exponents that one float cannot hold. */
    return (1.0f + mcu_exp_series(r)) * mcu_power_of_two(n / 2) * mcu_power_of_two(n - n / 2);
}

/* exp(x) - 1, without the cancellation near zero. */
MCU_INLINE float mcu_expm1(float x)
{
    return mcu_fabs(x) < MCU_LN2_HIGH / 2 ? mcu_exp_series(x) : mcu_exp(x) - 1.0f;
}

/* log(2^n * (1 + f)) = n * ln(2) + 2 * atanh(s), with 1 + f near 1 and s = f / (2 + f). */
MCU_HELPER float mcu_log(float x)
{
    if (!(x > 0.0f && x <= FLT_MAX)) {
        return x < 0.0f ? MCU_NAN : x <= 0.0f ? -MCU_INFINITY : x;
    }
    const mcu_float_parts_t parts = mcu_float_parts(x);
    const bool above_root_two = parts.significand > 0xb504f3;
    const float n = (float)(parts.exponent + above_root_two);
    const float f = (float)parts.significand * (above_root_two ? 0x1p-24f : 0x1p-23f) - 1.0f;
    const float s = f / (2.0f + f), z = s * s;
    const float series = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
    /* 2 * s = f - s * f, and f is exact. */
    return n * MCU_LN2_HIGH + (f - (s * (f - series) - n * MCU_LN2_LOW));
}

MCU_HELPER float mcu_tanh(float x)
{
    const float power = mcu_expm1(-2.0f * mcu_fabs(x));
    return mcu_copysign(power / (power + 2.0f), x);
}

MCU_HELPER float mcu_logistic(float x)
{
    const float power = mcu_exp(-mcu_fabs(x));
    return (x < 0.0f ? power : 1.0f) / (1.0f + power);
}

#endif
