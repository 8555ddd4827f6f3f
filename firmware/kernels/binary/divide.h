/* Quantised division: a product with the divisor's reciprocal, both normalised to 31 bits. */
#ifndef MCU_BINARY_DIVIDE_H
#define MCU_BINARY_DIVIDE_H

#include "../fixedexp.h"
#include "operands.h"
#include "pair.h"

/* The divisor is positive. */
MCU_INLINE int32_t mcu_scaled_quotient(int32_t dividend, int32_t divisor, mcu_scale_t scale)
{
    const int32_t bits = mcu_max(dividend, ~dividend);
    const int32_t room = bits > 0 ? mcu_headroom(bits) : 31, divisor_room = mcu_headroom(divisor);
    const int32_t reciprocal = mcu_reciprocal((uint32_t)divisor << (divisor_room + 1));
    const int32_t quotient = mcu_high_multiply((int32_t)((uint32_t)dividend << room), reciprocal);
    /* With a shift under 8 a quotient saturates all the same, and past 31 it rounds to zero. */
    const int32_t shift = mcu_max(room + 30 - divisor_room - scale.shift, 8);
    return shift < 32 ? mcu_rounding_shift(mcu_high_multiply(quotient, scale.multiplier), shift)
                      : 0;
}

MCU_INLINE mcu_status_t mcu_div(const mcu_div_t *p, mcu_context_t *context, mcu_dtype_t left_type,
                                mcu_dtype_t right_type, mcu_dtype_t type)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    void *output = mcu_output(context, p->output);

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const int32_t a = mcu_load(left, at.left, left_type) - p->left_zero_point;
        const int32_t b = mcu_load(right, at.right, right_type) - p->right_zero_point;
        if (b == 0) {
            return MCU_STATUS_BAD_VALUE;
        }
        const int32_t sign = b < 0 ? -1 : 1;
        const int32_t steps = mcu_scaled_quotient(a * sign, b * sign, p->output_scale);
        mcu_store_steps(output, at.output, type, steps, p->output_zero_point, p->range);
    }
    return MCU_STATUS_OK;
}

#endif
