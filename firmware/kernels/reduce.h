/* Kernels that make one number of each group of elements. */
#ifndef MCU_REDUCE_H
#define MCU_REDUCE_H

#include "fixedpoint.h"
#include "groups.h"

MCU_INLINE int64_t mcu_load_integer(const void *array, int32_t index, mcu_dtype_t type)
{
    return type == MCU_DTYPE_INT64 ? ((const int64_t *)array)[index] : mcu_load(array, index, type);
}

MCU_INLINE void mcu_store_integer(void *array, int32_t index, mcu_dtype_t type, int64_t value)
{
    if (type == MCU_DTYPE_INT64) {
        ((int64_t *)array)[index] = value;
    } else {
        mcu_store(array, index, type, (int32_t)value);
    }
}

/* Ignoring the upper halves of narrow types lets the compiler drop them. */
MCU_INLINE bool mcu_integer_exceeds(int64_t a, int64_t b, mcu_dtype_t type)
{
    return type == MCU_DTYPE_INT64 ? a > b : (int32_t)a > (int32_t)b;
}

MCU_INLINE mcu_status_t mcu_reduce(const mcu_reduce_t *p, mcu_context_t *context, mcu_dtype_t type,
                                   mcu_reduction_t reduction)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const int64_t identity = mcu_load_integer(mcu_input(context, p->identity), 0, type);
    int32_t done = 0;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        int64_t result = identity;
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            const int64_t value = mcu_load_integer(input, at.index, type);
            if (reduction == MCU_REDUCTION_MAX) {
                result = mcu_integer_exceeds(value, result, type) ? value : result;
            } else if (reduction == MCU_REDUCTION_MIN) {
                result = mcu_integer_exceeds(result, value, type) ? value : result;
            } else if (reduction == MCU_REDUCTION_PRODUCT) {
                result = (int64_t)((uint64_t)result * (uint64_t)value);
            } else {
                result = (int64_t)((uint64_t)result + (uint64_t)value);
            }
        }
        if (reduction == MCU_REDUCTION_MEAN) {
            result /= mcu_max(mcu_group_size(&p->groups), 1);
        }
        mcu_store_integer(output, done++, type, result);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_reduce_float(const mcu_reduce_float_t *p, mcu_context_t *context,
                                         mcu_dtype_t type, mcu_reduction_t reduction)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        mcu_float_sum_t result = {p->identity, 0.0f};
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            const float value = input[at.index];
            if (reduction == MCU_REDUCTION_MAX) {
                result.total = value > result.total ? value : result.total;
            } else if (reduction == MCU_REDUCTION_MIN) {
                result.total = value < result.total ? value : result.total;
            } else if (reduction == MCU_REDUCTION_PRODUCT) {
                result.total *= value;
            } else {
                mcu_accumulate(&result, value);
            }
        }
        if (reduction == MCU_REDUCTION_MEAN) {
            result.total /= (float)mcu_max(mcu_group_size(&p->groups), 1);
        }
        *output++ = result.total;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_quantized_sum(const mcu_quantized_sum_t *p, mcu_context_t *context,
                                          mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    int32_t done = 0;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        int32_t sum = p->offset;
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            sum = mcu_wrapping_add(sum, mcu_load(input, at.index, type));
        }
        sum = mcu_wrapping_add(mcu_rescale(sum, p->scale), p->zero_point);
        mcu_store(output, done++, type, mcu_clamp(sum, p->range));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE bool mcu_element_exceeds(const void *array, int32_t a, int32_t b, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_FLOAT32) {
        return ((const float *)array)[a] > ((const float *)array)[b];
    }
    return mcu_load_integer(array, a, type) > mcu_load_integer(array, b, type);
}

MCU_INLINE mcu_status_t mcu_find_extreme(const mcu_find_extreme_t *p, mcu_context_t *context,
                                         mcu_dtype_t type, mcu_dtype_t output_type, bool largest)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    mcu_run_t line = mcu_walk_run(&p->groups.within, 0, 0);
    int32_t done = 0;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        int32_t best = 0;
        line.start = group.index;
        for (int32_t i = 1; i < p->groups.within.length; i++) {
            const int32_t high = largest ? i : best, low = largest ? best : i;
            if (mcu_element_exceeds(input, mcu_at(line, high), mcu_at(line, low), type)) {
                best = i;
            }
        }
        mcu_store_integer(output, done++, output_type, best);
    }
    return MCU_STATUS_OK;
}

#endif
