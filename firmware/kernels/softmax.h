/* Softmax over rows. The output may replace the input. */
#ifndef MCU_SOFTMAX_H
#define MCU_SOFTMAX_H

#include "elementary.h"
#include "fixedpoint.h"

#define MCU_SOFTMAX_SUM_BITS 12 /* integer bits in the sum of exponentials */

/* 1 / m for m in [1, 2), both with 31 fractional bits: three Newton steps on m / 2. */
MCU_INLINE int32_t mcu_reciprocal(uint32_t mantissa)
{
    const int32_t one = INT32_C(1) << 29;
    const int32_t half = (int32_t)(mantissa >> 1);
    int32_t estimate = 1515870810 + mcu_high_multiply(half, -1010580540); /* (48 - 32 h) / 17 */

    for (int step = 0; step < 3; step++) {
        const int32_t error = one - mcu_high_multiply(half, estimate);
        estimate += mcu_saturating_shift(mcu_high_multiply(estimate, error), 2);
    }
    return mcu_saturating_shift(estimate, 1);
}

MCU_INLINE int32_t mcu_softmax_power(const mcu_softmax_t *p, int32_t distance)
{
    return distance < p->exponential_count ? p->exponentials[distance] : 0;
}

MCU_INLINE mcu_status_t mcu_softmax(const mcu_softmax_t *p, mcu_context_t *context)
{
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    const int32_t depth = p->depth;

    for (int32_t row = 0; row < p->rows; row++, input += depth, output += depth) {
        int32_t largest = INT8_MIN;
        for (int32_t i = 0; i < depth; i++) {
            largest = mcu_max(largest, input[i]);
        }
        uint32_t sum = 0;
        for (int32_t i = 0; i < depth; i++) {
            const int32_t power = mcu_softmax_power(p, largest - input[i]);
            sum += (uint32_t)mcu_rounding_shift(power, MCU_SOFTMAX_SUM_BITS);
            sum = sum > INT32_MAX ? INT32_MAX : sum;
        }
        int32_t shift = 31 + MCU_SOFTMAX_SUM_BITS - 8;
        for (; sum <= INT32_MAX; sum <<= 1) {
            shift--;
        }
        /* Past 31 bits every share rounds to zero. */
        const int32_t scale = shift < 32 ? mcu_reciprocal(sum) : 0;
        for (int32_t i = 0; i < depth; i++) {
            const int32_t share =
                mcu_high_multiply(scale, mcu_softmax_power(p, largest - input[i]));
            output[i] =
                (int8_t)mcu_min(mcu_rounding_shift(share, mcu_min(shift, 31)) + INT8_MIN, INT8_MAX);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_softmax_float(const mcu_softmax_float_t *p, mcu_context_t *context)
{
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    const int32_t depth = p->depth;

    for (int32_t row = 0; row < p->rows; row++, input += depth, output += depth) {
        float largest = -FLT_MAX, sum = 0.0f;
        for (int32_t i = 0; i < depth; i++) {
            largest = input[i] > largest ? input[i] : largest;
        }
        for (int32_t i = 0; i < depth; i++) {
            output[i] = mcu_exp((input[i] - largest) * p->beta);
            sum += output[i];
        }
        for (int32_t i = 0; i < depth; i++) {
            output[i] /= sum;
        }
    }
    return MCU_STATUS_OK;
}

#endif
