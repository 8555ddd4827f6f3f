/* The exact GELU, which its gradient needs too. */
#ifndef MCU_GELU_H
#define MCU_GELU_H

#include "elementary.h"

/* x times the normal distribution function. Its tail beyond a is exp(-a^2 / 2) * P(u) / (4 + a),
 * where P is a least-squares fit in u = (a - 4) / (a + 4), for a up to 14.6. */
MCU_INLINE float mcu_gelu(float x)
{
    if (MCU_RARELY(!mcu_is_within(x, 14.6f))) {
        return x < 0.0f ? -0.0f : x;
    }
    const float a = mcu_fabs(x), inverse = 1.0f / (a + 4.0f), u = (a + a) * inverse - 1.0f;
    float fit = 0.00157693f + u * (0.00015574253f - u * 0.00014859301f);
    fit = 0.06039946f + u * (-0.007525501f + u * (-0.00349478f + u * fit));
    fit = 0.75528514f + u * (-0.60789657f + u * (0.38713726f + u * (-0.18652353f + u * fit)));
    /* The exponential would magnify the rounding of a^2. That of its first 12 bits is exact. */
    const float head = mcu_float_from_bits(mcu_bits_of_float(a) & 0xfffff000);
    const mcu_exp_parts_t parts = mcu_exp_parts(head * head * -0.5f, 64);
    const float ratio = fit * inverse, rest = parts.rest + (head - a) * (head + a) * 0.5f;
    /* This is 2^64 times too large, so that only the last product can underflow. */
    const float tail = (ratio + ratio * mcu_exp_series(rest)) * parts.power;
    return x < 0.0f ? x * tail * 0x1p-64f : x * (1.0f - tail * 0x1p-64f);
}

#endif
