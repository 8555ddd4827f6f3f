/* Partial sums along one axis. The output may replace the input. */
#ifndef MCU_CUMULATIVE_H
#define MCU_CUMULATIVE_H

#include "float_sum.h"
#include "groups.h"
#include "int64.h"
#include "narrow.h"

#define MCU_CUMULATIVE_FRACTION_BITS 19 /* kept by the first of two roundings */

/* The group that begins at `start`, in the order in which it is summed. */
MCU_INLINE mcu_run_t mcu_summing_order(const mcu_groups_t *groups, int32_t start, bool reverse)
{
    mcu_run_t line = mcu_walk_run(&groups->within, 0, 0);

    line.start = start;
    if (reverse) {
        line.start = mcu_at(line, groups->within.length - 1);
        line.stride = -line.stride;
    }
    return line;
}

MCU_INLINE mcu_status_t mcu_cumulative_sum(const mcu_cumulative_sum_t *p, mcu_context_t *context,
                                           mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        const mcu_run_t line = mcu_summing_order(&p->groups, group.index, p->reverse);
        mcu_float_sum_t real = {0.0f, 0.0f};
        uint64_t whole = 0;

        for (int32_t i = 0; i < p->groups.within.length; i++) {
            const int32_t at = mcu_at(line, i);
            if (type == MCU_DTYPE_FLOAT32) {
                const float before = real.total;
                mcu_accumulate(&real, ((const float *)input)[at]);
                ((float *)output)[at] = p->exclusive ? before : real.total;
            } else {
                const uint64_t before = whole;
                whole += (uint64_t)mcu_load_int64(input, at, type);
                mcu_store_int64(output, at, type, (int64_t)(p->exclusive ? before : whole));
            }
        }
    }
    return MCU_STATUS_OK;
}

/* Rounds as mcu_rescale would a sum with fractional bits, for which 32 bits have no room. */
MCU_INLINE int32_t mcu_requantize_partial_sum(int32_t sum, const mcu_rescaling_t *to)
{
    const int32_t bits = MCU_CUMULATIVE_FRACTION_BITS;
    const int64_t product = (int64_t)sum * to->scale.multiplier + (INT32_C(1) << (30 - bits));
    return mcu_narrow(product >> (31 - bits), bits - to->scale.shift, to->zero_point, to->range);
}

MCU_INLINE mcu_status_t mcu_quantized_cumulative_sum(const mcu_quantized_cumulative_sum_t *p,
                                                     mcu_context_t *context, mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const mcu_rescaling_t *to = &p->rescaling;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        const mcu_run_t line = mcu_summing_order(&p->groups, group.index, p->reverse);
        uint32_t sum = 0;

        for (int32_t i = 0; i < p->groups.within.length; i++) {
            const uint32_t before = sum;
            sum += (uint32_t)(mcu_load(input, mcu_at(line, i), type) - to->input_zero_point);
            mcu_store(output, mcu_at(line, i), type,
                      mcu_requantize_partial_sum((int32_t)(p->exclusive ? before : sum), to));
        }
    }
    return MCU_STATUS_OK;
}

#endif
