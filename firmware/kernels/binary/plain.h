/* Arithmetic on floats, and on integers that have no scale. */
#ifndef MCU_BINARY_PLAIN_H
#define MCU_BINARY_PLAIN_H

#include "operations.h"
#include "pair.h"

MCU_INLINE mcu_status_t mcu_combine_float(const mcu_combine_float_t *p, mcu_context_t *context,
                                          mcu_arithmetic_t operation)
{
    const float *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    float *output = mcu_output(context, p->output);
    const mcu_float_range_t range = p->range;

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const float result = mcu_on_floats(operation, left[at.left], right[at.right]);
        output[at.output] = mcu_clamp_float(result, range);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_combine_integer(const mcu_combine_integer_t *p, mcu_context_t *context,
                                            mcu_dtype_t type, mcu_dtype_t right_type,
                                            mcu_arithmetic_t operation)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    void *output = mcu_output(context, p->output);

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const int64_t a = mcu_load_int64(left, at.left, type);
        const int64_t b = mcu_load_int64(right, at.right, right_type);
        if ((mcu_divides(operation) && b == 0) || (operation == MCU_ARITHMETIC_POW && b < 0)) {
            return MCU_STATUS_BAD_VALUE;
        }
        mcu_store_int64(output, at.output, type, mcu_on_integers(operation, type, a, b));
    }
    return MCU_STATUS_OK;
}

#endif
