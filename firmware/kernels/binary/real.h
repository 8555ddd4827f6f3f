/* Quantised arithmetic by way of floats. Any of the operands may be float already. */
#ifndef MCU_BINARY_REAL_H
#define MCU_BINARY_REAL_H

#include "operands.h"
#include "operations.h"
#include "pair.h"

/* The nearest quantised value within `range`. NaN counts as the lowest of all. */
MCU_INLINE int32_t mcu_nearest_level(float real, mcu_quant_params_t quant, mcu_float_range_t range)
{
    const float steps = real / quant.scale, whole = mcu_trunc(steps);
    const float carry = mcu_fabs(steps - whole) >= 0.5f ? mcu_copysign(1.0f, steps) : 0.0f;
    const float nearest = whole + carry + (float)quant.zero_point;
    return (int32_t)(nearest > range.high ? range.high : nearest > range.low ? nearest : range.low);
}

MCU_INLINE mcu_status_t mcu_combine_real(const mcu_combine_real_t *p, mcu_context_t *context,
                                         mcu_dtype_t left_type, mcu_dtype_t right_type,
                                         mcu_dtype_t type, mcu_arithmetic_t operation)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    void *output = mcu_output(context, p->output);

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const float a = mcu_load_real(left, at.left, left_type, p->left_quant);
        const float b = mcu_load_real(right, at.right, right_type, p->right_quant);
        if (mcu_divides(operation) && b == 0.0f) {
            return MCU_STATUS_BAD_VALUE;
        }
        const float result = mcu_on_floats(operation, a, b);
        if (type == MCU_DTYPE_FLOAT32) {
            ((float *)output)[at.output] = mcu_clamp_float(result, p->range);
        } else {
            mcu_store(output, at.output, type,
                      mcu_nearest_level(result, p->output_quant, p->range));
        }
    }
    return MCU_STATUS_OK;
}

#endif
