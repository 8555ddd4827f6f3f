/* Quantised sums and products. Each copies its parameters, so that stores cannot alias them. */
#ifndef MCU_BINARY_QUANTIZED_H
#define MCU_BINARY_QUANTIZED_H

#include "operands.h"
#include "operations.h"
#include "pair.h"

MCU_INLINE mcu_status_t mcu_add(const mcu_add_t *p, mcu_context_t *context, mcu_dtype_t left_type,
                                mcu_dtype_t right_type, mcu_dtype_t type,
                                mcu_arithmetic_t operation)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    void *output = mcu_output(context, p->output);
    const mcu_add_t k = *p;

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const int32_t a = mcu_load_term(left, at.left, left_type, k.left_term);
        const int32_t b = mcu_load_term(right, at.right, right_type, k.right_term);
        const int32_t fine = (int32_t)mcu_on_integers(operation, MCU_DTYPE_INT32, a, b);
        mcu_store_steps(output, at.output, type, mcu_rescale(fine, k.output_scale),
                        k.output_zero_point, k.range);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_mul(const mcu_mul_t *p, mcu_context_t *context, mcu_dtype_t left_type,
                                mcu_dtype_t right_type, mcu_dtype_t type)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    void *output = mcu_output(context, p->output);
    const mcu_mul_t k = *p;

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const int32_t a = mcu_load(left, at.left, left_type) - k.left_zero_point;
        const int32_t b = mcu_load(right, at.right, right_type) - k.right_zero_point;
        mcu_store_steps(output, at.output, type, mcu_rescale(a * b, k.output_scale),
                        k.output_zero_point, k.range);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_prelu(const mcu_prelu_t *p, mcu_context_t *context,
                                  mcu_dtype_t left_type, mcu_dtype_t right_type, mcu_dtype_t type)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    void *output = mcu_output(context, p->output);
    const mcu_prelu_t k = *p;

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const int32_t value = mcu_load(left, at.left, left_type) - k.left_zero_point;
        const int32_t slope = mcu_load(right, at.right, right_type) - k.right_zero_point;
        const int32_t steps = value >= 0 ? mcu_rescale(value, k.positive_scale)
                                         : mcu_rescale(value * slope, k.output_scale);
        mcu_store_steps(output, at.output, type, steps, k.output_zero_point, k.range);
    }
    return MCU_STATUS_OK;
}

#endif
