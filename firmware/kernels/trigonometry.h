/* Sine and cosine, to a few units in the last place however large the angle. */
#ifndef MCU_TRIGONOMETRY_H
#define MCU_TRIGONOMETRY_H

#include "elementary.h"

/* The 32 bits of 2 / pi that follow bit `place` of its fraction, for places from -32 to 191. */
MCU_INLINE uint32_t mcu_two_over_pi(int32_t place)
{
    static const uint32_t words[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                     0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    const uint32_t *word = &words[(place + 32) >> 5];
    return word[0] << (place & 31) | word[1] >> 1 >> (31 - (place & 31));
}

/* An angle from 1/2 up, in 2^-64 of a turn. Earlier bits of 2 / pi would add only whole turns. */
MCU_INLINE uint64_t mcu_turns(float angle)
{
    const mcu_float_parts_t parts = mcu_float_parts(angle);
    const int32_t place = parts.exponent - 25;
    const uint64_t significand = parts.significand;
    return (significand * mcu_two_over_pi(place) << 32) +
           significand * mcu_two_over_pi(place + 32) +
           (significand * mcu_two_over_pi(place + 64) >> 32);
}

/* sin(angle + quarters * pi / 2), for an angle that is not negative. */
MCU_HELPER float mcu_shifted_sine(float angle, uint32_t quarters)
{
    if (!(angle <= FLT_MAX)) {
        return MCU_NAN;
    }
    float r = angle;
    if (angle > 0.785398163f) {
        const uint64_t turns = mcu_turns(angle);
        const bool before = (turns >> 61 & 1) != 0; /* the nearest quarter turn is the next */
        const uint64_t gap = (before ? 0 - turns : turns) << 2;
        const float size = (float)(uint32_t)(gap >> 32) + (float)(uint32_t)gap * 0x1p-32f;
        r = (before ? -size : size) * (1.57079633f * 0x1p-32f);
        quarters += (uint32_t)(turns >> 62) + before;
    }
    const float z = r * r;
    float result;
    if ((quarters & 1) != 0) {
        const float series = 1.0f / 720 - z * (1.0f / 40320 - z * (1.0f / 3628800));
        result = 1.0f - z * (1.0f / 2 - z * (1.0f / 24 - z * series));
    } else {
        const float series = 1.0f / 120 - z * (1.0f / 5040 - z * (1.0f / 362880));
        result = r - r * z * (1.0f / 6 - z * series);
    }
    return quarters & 2 ? -result : result;
}

MCU_INLINE float mcu_sin(float x)
{
    return mcu_shifted_sine(mcu_fabs(x), (mcu_bits_of_float(x) & MCU_SIGN_BIT) != 0 ? 2 : 0);
}

MCU_INLINE float mcu_cos(float x)
{
    return mcu_shifted_sine(mcu_fabs(x), 1);
}

#endif
