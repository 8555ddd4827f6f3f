/* Kernels that make one number of each group of elements. */
#ifndef MCU_REDUCE_H
#define MCU_REDUCE_H

#include "fixedpoint.h"
#include "float_sum.h"
#include "groups.h"
#include "int64.h"
#include "lanes.h"

MCU_INLINE int32_t mcu_finish_rescaling(int32_t steps, const mcu_rescaling_t *to)
{
    return mcu_clamp(mcu_wrapping_add(steps, to->zero_point), to->range);
}

MCU_INLINE mcu_status_t mcu_reduce(const mcu_reduce_t *p, mcu_context_t *context, mcu_dtype_t type,
                                   mcu_reduction_t reduction)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const int64_t identity = mcu_load_int64(mcu_input(context, p->identity), 0, type);
    int32_t done = 0;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        int64_t result = identity;
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            const int64_t value = mcu_load_int64(input, at.index, type);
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
        mcu_store_int64(output, done++, type, result);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_reduce_float(const mcu_reduce_float_t *p, mcu_context_t *context,
                                         mcu_dtype_t type, mcu_reduction_t reduction)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    const mcu_walk_t *within = &p->groups.within;
    const int32_t runs = within->runs, length = within->length, stride = mcu_run_stride(within, 0);
    const float identity = p->identity, size = (float)mcu_max(runs * length, 1);

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        mcu_float_sum_t result = {identity, 0.0f};
        for (int32_t run = 0; run < runs; run++) {
            const float *values = input + group.index + mcu_run_start(within, 0, run);
            if (reduction == MCU_REDUCTION_SUM || reduction == MCU_REDUCTION_MEAN) {
                mcu_accumulate_run(&result, values, length, stride, 0.0f, false);
                continue;
            }
            for (int32_t i = 0; i < length; i++) {
                const float value = values[i * stride];
                if (reduction == MCU_REDUCTION_MAX) {
                    result.total = value > result.total ? value : result.total;
                } else if (reduction == MCU_REDUCTION_MIN) {
                    result.total = value < result.total ? value : result.total;
                } else {
                    result.total *= value;
                }
            }
        }
        *output++ = reduction == MCU_REDUCTION_MEAN ? result.total / size : result.total;
    }
    return MCU_STATUS_OK;
}

/* The output for a sum of `count` inputs, which still has their zero points. */
MCU_INLINE int32_t mcu_rescale_sum(int32_t sum, int32_t count, const mcu_rescaling_t *to)
{
    const int32_t centred =
        (int32_t)((uint32_t)sum - (uint32_t)to->input_zero_point * (uint32_t)count);
    return mcu_finish_rescaling(mcu_rescale(centred, to->scale), to);
}

/* Sums `lanes` groups that start at adjacent elements. */
MCU_INLINE void mcu_sum_lanes(const mcu_walk_t *within, const void *input, int32_t start,
                              mcu_dtype_t type, int32_t lanes, int32_t *sums)
{
    int32_t totals[MCU_LANES] = {0, 0, 0, 0};

    for (int32_t number = 0; number < within->runs; number++) {
        mcu_fold_lanes(totals, lanes, input, start + mcu_run_start(within, 0, number),
                       mcu_run_stride(within, 0), within->length, type, false);
    }
    sums[0] = totals[0];
    sums[1] = totals[1];
    sums[2] = totals[2];
    sums[3] = totals[3];
}

/* For groups that are rows, as a layer norm's are. */
MCU_INLINE void mcu_sum_rows(const mcu_quantized_sum_t *p, const uint8_t *input, void *output,
                             mcu_dtype_t type)
{
    const mcu_rescaling_t rescaling = p->rescaling; /* a copy, which stores cannot alias */
    const int32_t rows = p->groups.starts.length, length = p->groups.within.length;
    const int32_t bytes = mcu_lane_bytes(type);

    for (int32_t row = 0; row < rows; row++) {
        int32_t sum = 0, left = length;
        for (; left >= 4; left -= 4, input += 4 * bytes) {
            sum = mcu_wrapping_add(sum, mcu_load(input, 0, type) + mcu_load(input, 1, type) +
                                            mcu_load(input, 2, type) + mcu_load(input, 3, type));
        }
        for (; left > 0; left--, input += bytes) {
            sum = mcu_wrapping_add(sum, mcu_load(input, 0, type));
        }
        mcu_store(output, row, type, mcu_rescale_sum(sum, length, &rescaling));
    }
}

MCU_INLINE mcu_status_t mcu_quantized_sum(const mcu_quantized_sum_t *p, mcu_context_t *context,
                                          mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const mcu_walk_t *starts = &p->groups.starts;
    const int32_t count = mcu_group_size(&p->groups);
    int32_t done = 0;

    if (starts->rank == 1 && p->groups.within.rank == 1 &&
        mcu_run_stride(&p->groups.within, 0) == 1) {
        mcu_sum_rows(p, input, output, type);
        return MCU_STATUS_OK;
    }
    for (int32_t number = 0; number < starts->runs; number++) {
        const mcu_run_t run = mcu_walk_run(starts, 0, number);
        for (int32_t i = 0; i < starts->length;) {
            const int32_t lanes =
                run.stride == 1 && starts->length - i >= MCU_LANES ? MCU_LANES : 1;
            int32_t sums[MCU_LANES];
            if (lanes == MCU_LANES) {
                mcu_sum_lanes(&p->groups.within, input, mcu_at(run, i), type, MCU_LANES, sums);
            } else {
                mcu_sum_lanes(&p->groups.within, input, mcu_at(run, i), type, 1, sums);
            }
            for (int32_t lane = 0; lane < lanes; lane++, i++) {
                mcu_store(output, done++, type, mcu_rescale_sum(sums[lane], count, &p->rescaling));
            }
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_finish_sum(const mcu_finish_sum_t *p, mcu_context_t *context,
                                       mcu_dtype_t type)
{
    const int32_t *sums = mcu_input(context, p->sums);
    void *output = mcu_output(context, p->output);

    for (int32_t channel = 0; channel < p->channels; channel++) {
        mcu_store(output, channel, type, mcu_rescale_sum(sums[channel], p->count, &p->rescaling));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_quantized_product(const mcu_quantized_product_t *p,
                                              mcu_context_t *context, mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const mcu_rescaling_t *to = &p->rescaling;
    int32_t done = 0;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        int32_t product = 0;
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            const int32_t factor = mcu_load(input, at.index, type) - to->input_zero_point;
            const bool first = at.index == group.index;
            product = first ? factor : mcu_rescale_wide((int64_t)product * factor, to->scale);
        }
        product = mcu_rescale_wide(product, to->scale);
        mcu_store(output, done++, type, mcu_finish_rescaling(product, to));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE bool mcu_element_exceeds(const void *array, int32_t a, int32_t b, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_FLOAT32) {
        return ((const float *)array)[a] > ((const float *)array)[b];
    }
    return mcu_load_int64(array, a, type) > mcu_load_int64(array, b, type);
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
        mcu_store_int64(output, done++, output_type, best);
    }
    return MCU_STATUS_OK;
}

#endif
