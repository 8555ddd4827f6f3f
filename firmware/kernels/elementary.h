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

/* Whether |x| < limit, which NaN is not. Integers compare faster than floats do. */
MCU_INLINE bool mcu_is_within(float x, float limit)
{
    return mcu_bits_of_float(x) << 1 < mcu_bits_of_float(limit) << 1;
}

MCU_INLINE bool mcu_is_finite(float x)
{
    return mcu_is_within(x, MCU_INFINITY);
}

/* x < 0 ? 0 : x. The negative numbers' bits lie between those of -0 and those of a NaN. */
MCU_INLINE float mcu_rectify(float x)
{
    const uint32_t bits = mcu_bits_of_float(x);
    return mcu_float_from_bits((int32_t)(bits - 1) < -0x800000 ? 0 : bits);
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

/* Within this, exp(x) and its reciprocal are both normal floats. */
#define MCU_EXP_REACH 87.0f

/* exp(x) = power * exp(rest), where power = 2^n and |rest| <= ln(2) / 2. */
typedef struct {
    float power;
    float rest;
} mcu_exp_parts_t;

/* `power` comes out 2^`lift` times as large, and must then be a normal float. */
MCU_UNROLLED mcu_exp_parts_t mcu_exp_parts(float x, float lift)
{
    /* Adding this rounds to a whole number, and leaves the biased exponent in the low bits. */
    const float rounder = 0x1.8p23f + 127 + lift;
    const float sum = x * 1.44269504f + rounder, n = sum - rounder;
    const mcu_exp_parts_t parts = {mcu_float_from_bits(mcu_bits_of_float(sum) << 23),
                                   (x - n * MCU_LN2_HIGH) - n * MCU_LN2_LOW};
    return parts;
}

/* exp(r) - 1 for |r| <= ln(2) / 2, by a least-squares fit. */
MCU_INLINE float mcu_exp_series(float r)
{
    return r + r * r *
                   (0.5f +
                    r * (0.1666654f + r * (0.04166635f + r * (0.008366828f + r * 0.0013941216f))));
}

/* exp(r) = (2 + q + r) / (2 + q - r). This is q, by a least-squares fit for the same r. A function
 * that divides anyway gets its exponential from that division. */
MCU_INLINE float mcu_exp_quotient_term(float r)
{
    const float square = r * r;
    return square * (0.16666625f - square * 0.0027666716f);
}

/* Beyond MCU_EXP_REACH, two factors reach the exponents that one float cannot hold. */
MCU_HELPER float mcu_exp_far(float x)
{
    if (!(x > -104.0f && x < 89.0f)) {
        return x < 0.0f ? 0.0f : x * MCU_INFINITY;
    }
    const mcu_exp_parts_t parts = mcu_exp_parts(x, x < 0.0f ? 64 : -64);
    return (1.0f + mcu_exp_series(parts.rest)) * parts.power * (x < 0.0f ? 0x1p-64f : 0x1p64f);
}

/* The functions that end in `_inline` are for loops, which keep their constants in registers. */
MCU_INLINE float mcu_exp_inline(float x)
{
    if (MCU_RARELY(!mcu_is_within(x, MCU_EXP_REACH))) {
        return mcu_exp_far(x);
    }
    const mcu_exp_parts_t parts = mcu_exp_parts(x, 0);
    return (1.0f + mcu_exp_series(parts.rest)) * parts.power;
}

MCU_HELPER float mcu_exp(float x)
{
    return mcu_exp_inline(x);
}

/* exp(x) - 1 for x <= 0, without the cancellation near zero. */
MCU_INLINE float mcu_expm1(float x)
{
    const mcu_exp_parts_t parts = mcu_exp_parts(mcu_is_within(x, 20.0f) ? x : -20.0f, 0);
    return (parts.power - 1.0f) + parts.power * mcu_exp_series(parts.rest);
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

/* (exp(2x) - 1) / (exp(2x) + 1). Near zero the power is 1, and nothing cancels. */
MCU_INLINE float mcu_tanh_inline(float x)
{
    if (MCU_RARELY(!mcu_is_within(x, 10.0f))) {
        return x != x ? x : mcu_copysign(1.0f, x);
    }
    const mcu_exp_parts_t parts = mcu_exp_parts(x + x, 0);
    const float r = parts.rest, q = mcu_exp_quotient_term(r);
    const float above = 1.0f + parts.power, below = 1.0f - parts.power;
    return ((above * r - below * q) - (below + below)) /
           ((above * q - below * r) + (above + above));
}

MCU_INLINE float mcu_logistic_inline(float x)
{
    if (MCU_RARELY(!mcu_is_within(x, MCU_EXP_REACH))) {
        return x > 0.0f ? 1.0f : mcu_exp_far(x);
    }
    const mcu_exp_parts_t parts = mcu_exp_parts(x, 0);
    const float q = mcu_exp_quotient_term(parts.rest);
    const float grown = (2.0f + (q + parts.rest)) * parts.power;
    return grown / (grown + (2.0f + (q - parts.rest)));
}

MCU_HELPER float mcu_logistic(float x)
{
    return mcu_logistic_inline(x);
}

#endif
