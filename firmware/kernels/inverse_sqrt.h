/* 1 / sqrt(n) as a quantised multiplier, by the Newton steps that TFLite Micro takes. */
#ifndef MCU_INVERSE_SQRT_H
#define MCU_INVERSE_SQRT_H

#include "fixedpoint.h"

/* A scale for mcu_rescale. Any value below 1 counts as 1. */
MCU_HELPER mcu_scale_t mcu_inverse_sqrt(int32_t value)
{
    const int32_t one = INT32_C(1) << 28;
    mcu_scale_t scale = {INT32_MAX, 0};
    if (value <= 1) {
        return scale;
    }
    int32_t shift = -11;
    for (; value >= 2 * one; value /= 4) {
        shift--;
    }
    for (; value < one / 2; value *= 4) {
        shift++;
    }
    const int32_t half = mcu_rounding_shift(value >> 1, 1);
    int32_t root = one;
    for (int step = 0; step < 5; step++) {
        const int32_t cube =
            mcu_saturating_shift(mcu_high_multiply(mcu_high_multiply(root, root), root), 6);
        root = mcu_saturating_shift(
            mcu_high_multiply(one + one / 2, root) - mcu_high_multiply(half, cube), 3);
    }
    scale.multiplier = mcu_high_multiply(root, 1518500250 /* sqrt(1/2) */) << mcu_max(shift, 0);
    scale.shift = mcu_min(shift, 0);
    return scale;
}

#endif
