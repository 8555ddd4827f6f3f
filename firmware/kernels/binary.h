/* Elementwise kernels of two operands. The output may replace an operand that is not broadcast. */
#ifndef MCU_BINARY_H
#define MCU_BINARY_H

#include "fixedpoint.h"
#include "walk.h"

MCU_INLINE mcu_status_t mcu_add(const mcu_add_t *p, mcu_context_t *context)
{
    const int8_t *left = mcu_input(context, p->left);
    const int8_t *right = mcu_input(context, p->right);
    int8_t *output = mcu_output(context, p->output);
    const mcu_add_t k = *p; /* a copy, which stores through `output` cannot alias */
    const int32_t headroom = INT32_C(1) << k.headroom_bits;

    for (int32_t run = 0; run < k.walk.runs; run++) {
        const mcu_run_t a = mcu_walk_run(&p->walk, 0, run), b = mcu_walk_run(&p->walk, 1, run);
        for (int32_t i = 0; i < k.walk.length; i++) {
            const int32_t sum =
                mcu_rescale((left[mcu_at(a, i)] - k.left_zero_point) * headroom, k.left_scale) +
                mcu_rescale((right[mcu_at(b, i)] - k.right_zero_point) * headroom, k.right_scale);
            *output++ =
                (int8_t)mcu_clamp(mcu_rescale(sum, k.output_scale) + k.output_zero_point, k.range);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_add_float(const mcu_add_float_t *p, mcu_context_t *context)
{
    const float *left = mcu_input(context, p->left);
    const float *right = mcu_input(context, p->right);
    float *output = mcu_output(context, p->output);

    for (int32_t run = 0; run < p->walk.runs; run++) {
        const mcu_run_t a = mcu_walk_run(&p->walk, 0, run), b = mcu_walk_run(&p->walk, 1, run);
        for (int32_t i = 0; i < p->walk.length; i++) {
            *output++ = mcu_clamp_float(left[mcu_at(a, i)] + right[mcu_at(b, i)], p->range);
        }
    }
    return MCU_STATUS_OK;
}

#endif
