/* Int8 ADD and SUB of operands of one size, with one long multiply in place of three. */
#ifndef MCU_PORTABLE_ADD_H
#define MCU_PORTABLE_ADD_H

#include "../fixedpoint.h"

/* Steps have 9 bits, so each half of the multiplier makes a product that fits in a word. */
MCU_INLINE int32_t mcu_split_term(int32_t value, const mcu_split_term_t *term)
{
    const int32_t steps = value - term->zero_point;
    const int32_t fine = steps * term->upper + ((steps * term->lower + 1024) >> 11);
    return (fine + (fine < 0 ? term->half_below : term->half_above)) >> term->right_shift;
}

MCU_INLINE mcu_status_t mcu_add_portable(const mcu_add_portable_t *p, mcu_context_t *context,
                                         bool subtracts)
{
    const int8_t *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    int8_t *output = mcu_output(context, p->output);
    const mcu_add_portable_t k = *p; /* which stores cannot alias */

    for (int32_t i = 0; i < k.size; i++) {
        const int32_t a = mcu_split_term(left[i], &k.left_term);
        const int32_t b = mcu_split_term(right[i], &k.right_term);
        const int32_t fine = mcu_high_multiply(subtracts ? a - b : a + b, k.multiplier);
        const int32_t steps = mcu_rounding_shift(fine, k.right_shift);
        output[i] = (int8_t)mcu_clamp(steps + k.zero_point, k.range);
    }
    return MCU_STATUS_OK;
}

#endif
