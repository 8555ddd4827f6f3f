/* The exact GELU, which its gradient needs too. */
#ifndef MCU_GELU_H
#define MCU_GELU_H

#include "elementary.h"

/* x times the normal distribution function. Its tail beyond a is exp(-a^2 / 2) * P(u) / (4 + a),
 * where P is a least-squares fit in u = (a - 4) / (a + 4), for a up to 14.6. */
MCU_HELPER float mcu_gelu(float x)
{
    static const float fit[] = {-0.00014859301f, 0.00015574253f, 0.00157693f,  -0.00349478f,
                                -0.007525501f,   0.06039946f,    -0.18652353f, 0.38713726f,
                                -0.60789657f,    0.75528514f};
    const float a = mcu_fabs(x);
    if (!(a < 14.6f)) {
        return x < 0.0f ? -0.0f : x;
    }
    const float u = (a - 4.0f) / (a + 4.0f);
    float polynomial = 0.0f;
    for (size_t i = 0; i < sizeof fit / sizeof fit[0]; i++) {
        polynomial = polynomial * u + fit[i];
    }
    /* The exponential would magnify the rounding of a^2. That of its first 12 bits is exact. */
    const float head = mcu_float_from_bits(mcu_bits_of_float(a) & 0xfffff000);
    const float ratio = polynomial / (4.0f + a);
    const float factor = ratio + ratio * mcu_exp_series((head - a) * (head + a) / 2);
    const float power = mcu_exp(-head * head / 2);
    return x < 0.0f ? x * factor * power : x * (1.0f - factor * power);
}

#endif
