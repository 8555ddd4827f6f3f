/* Kahan's compensated sum, whose error does not grow with the number of terms. */
#ifndef MCU_FLOAT_SUM_H
#define MCU_FLOAT_SUM_H

#include "elementary.h"

typedef struct {
    float total;
    float lost; /* to rounding, and added to the next term */
} mcu_float_sum_t;

/* Right for as long as the total is finite. After that it gives NaN. */
MCU_INLINE void mcu_accumulate_finite(mcu_float_sum_t *sum, float term)
{
    const float owed = term + sum->lost, total = sum->total + owed;
    sum->lost = owed - (total - sum->total);
    sum->total = total;
}

MCU_INLINE void mcu_accumulate(mcu_float_sum_t *sum, float term)
{
    mcu_accumulate_finite(sum, term);
    sum->lost = mcu_is_finite(sum->total) ? sum->lost : 0.0f;
}

MCU_INLINE float mcu_offset_term(float value, float pivot, bool is_squared)
{
    return is_squared ? (value - pivot) * (value - pivot) : value - pivot;
}

/* Adds how far each of `count` values, `stride` apart, is from `pivot`, or the square of that. */
MCU_UNROLLED void mcu_accumulate_run(mcu_float_sum_t *sum, const float *values, int32_t count,
                                     int32_t stride, float pivot, bool is_squared)
{
    mcu_float_sum_t quick = *sum;
    int32_t at = 0, left = count;

    for (; left >= 4; left -= 4, at += 4 * stride) {
        const float a = values[at], b = values[at + stride];
        const float c = values[at + 2 * stride], d = values[at + 3 * stride];
        mcu_accumulate_finite(&quick, mcu_offset_term(a, pivot, is_squared));
        mcu_accumulate_finite(&quick, mcu_offset_term(b, pivot, is_squared));
        mcu_accumulate_finite(&quick, mcu_offset_term(c, pivot, is_squared));
        mcu_accumulate_finite(&quick, mcu_offset_term(d, pivot, is_squared));
    }
    for (; left > 0; left--, at += stride) {
        mcu_accumulate_finite(&quick, mcu_offset_term(values[at], pivot, is_squared));
    }
    if (MCU_RARELY(!mcu_is_finite(quick.total))) {
        quick = *sum;
        for (int32_t i = 0; i < count; i++) {
            mcu_accumulate(&quick, mcu_offset_term(values[i * stride], pivot, is_squared));
        }
    }
    *sum = quick;
}

#endif
