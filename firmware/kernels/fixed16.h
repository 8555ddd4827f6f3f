/* The logistic function and tanh in 16-bit fixed point, as LiteRT's integer LSTM computes them.
 * Results have 15 fractional bits. */
#ifndef MCU_FIXED16_H
#define MCU_FIXED16_H

#include "fixedpoint.h"

/* Fractional bits of the logistic function's argument. */
#define MCU_FIXED16_SUM_BITS 12

MCU_INLINE int32_t mcu_fixed16_multiply(int32_t a, int32_t b)
{
    return (a * b + (1 << 14)) >> 15;
}

/* exp(-x) for x > 0: a series on a quarter, then a factor for each higher bit. */
MCU_INLINE int32_t mcu_fixed16_decay(int32_t magnitude, int32_t bits)
{
    /* exp(-1/4), exp(-1/2) and so on to exp(-8), and then exp(-1/8) and 1/3. */
    static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11};
    const int32_t centre = 28918, third = 10923;
    int32_t quarters = (magnitude - 1) >> (bits - 2);

    if (quarters >= 64) {
        return 0;
    }
    const int32_t x = (1 << 12) - ((magnitude - (quarters << (bits - 2))) << (15 - bits));
    const int32_t square = mcu_fixed16_multiply(x, x);
    const int32_t higher = mcu_rounding_shift(mcu_fixed16_multiply(square, square), 2) +
                           mcu_fixed16_multiply(square, x);
    const int32_t series = x + mcu_rounding_shift(mcu_fixed16_multiply(higher, third) + square, 1);
    int32_t result = mcu_min(centre + mcu_fixed16_multiply(centre, series), INT16_MAX);

    for (const int16_t *factor = factors; quarters != 0; quarters >>= 1, factor++) {
        if ((quarters & 1) != 0) {
            result = mcu_fixed16_multiply(result, *factor);
        }
    }
    return result;
}

/* 2 / (1 + exp(-|x|)) with 13 fractional bits, by three Newton steps. x is not zero. */
MCU_HELPER int32_t mcu_fixed16_upper_half(int32_t value, int32_t bits)
{
    const int32_t half = (mcu_fixed16_decay(value < 0 ? -value : value, bits) + 32768) >> 1;
    int32_t estimate = 23130 + mcu_fixed16_multiply(half, -15420); /* (48 - 32 h) / 17 */

    for (int step = 0; step < 3; step++) {
        estimate += 4 * mcu_fixed16_multiply(estimate, 8192 - mcu_fixed16_multiply(half, estimate));
    }
    return estimate;
}

MCU_INLINE int32_t mcu_fixed16_logistic(int32_t value)
{
    if (value == 0) {
        return 1 << 14;
    }
    const int32_t upper =
        mcu_min(2 * mcu_fixed16_upper_half(value, MCU_FIXED16_SUM_BITS), INT16_MAX);
    return value > 0 ? upper : INT16_MAX - upper;
}

/* The argument has from 9 to 15 fractional `bits`. */
MCU_INLINE int32_t mcu_fixed16_tanh(int32_t value, int32_t bits)
{
    if (value == 0) {
        return 0;
    }
    const int32_t upper = mcu_min(4 * (mcu_fixed16_upper_half(value, bits - 1) - 8192), INT16_MAX);
    return value > 0 ? upper : -upper;
}

#endif
