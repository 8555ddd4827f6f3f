/* Average, maximum and root-mean-square pooling. Padding takes no part in any. */
#ifndef MCU_POOL_H
#define MCU_POOL_H

#include "elementary.h"
#include "lanes.h"
#include "window.h"

MCU_INLINE int32_t mcu_rounded_average(int32_t sum, int32_t count)
{
    return (sum > 0 ? sum + count / 2 : sum - count / 2) / count;
}

/* The maxima or sums of a pixel's window, for `lanes` channels from `channel` on. */
MCU_INLINE void mcu_pool_lanes(const mcu_window_t *window, const mcu_pixel_t *at, const void *input,
                               int32_t channel, mcu_dtype_t type, bool is_max, int32_t lanes,
                               int32_t *results)
{
    const int32_t identity = is_max ? INT32_MIN : 0;
    const int32_t start = mcu_input_column(window, at->columns, at->columns.first) + channel;
    const int32_t stride = window->x.dilation * window->input_channels;
    int32_t totals[MCU_LANES] = {identity, identity, identity, identity};

    for (int32_t y = at->rows.first; y < at->rows.end; y++) {
        mcu_fold_lanes(totals, lanes, input, mcu_input_row(window, at->rows, y) + start, stride,
                       at->columns.end - at->columns.first, type, is_max);
    }
    results[0] = totals[0];
    results[1] = totals[1];
    results[2] = totals[2];
    results[3] = totals[3];
}

MCU_INLINE mcu_status_t mcu_pool(const mcu_pool_t *p, mcu_context_t *context, mcu_dtype_t type,
                                 mcu_pooling_t pooling)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const bool is_max = pooling == MCU_POOLING_MAX;
    const mcu_range_t range = p->range;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        const int32_t count = mcu_tap_count(&at);
        MCU_ASSERT(count > 0);
        for (int32_t channel = 0; channel < window->output_channels;) {
            const int32_t lanes = window->output_channels - channel >= MCU_LANES ? MCU_LANES : 1;
            int32_t results[MCU_LANES];
            if (lanes == MCU_LANES) {
                mcu_pool_lanes(window, &at, input, channel, type, is_max, MCU_LANES, results);
            } else {
                mcu_pool_lanes(window, &at, input, channel, type, is_max, 1, results);
            }
            for (int32_t lane = 0; lane < lanes; lane++, channel++) {
                const int32_t result =
                    is_max ? results[lane] : mcu_rounded_average(results[lane], count);
                mcu_store(output, at.output + channel, type, mcu_clamp(result, range));
            }
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_finish_average(const mcu_finish_average_t *p, mcu_context_t *context,
                                           mcu_dtype_t type)
{
    const int32_t *sums = mcu_input(context, p->sums);
    void *output = mcu_output(context, p->output);

    for (int32_t channel = 0; channel < p->channels; channel++) {
        const int32_t average = mcu_rounded_average(sums[channel], p->count);
        mcu_store(output, channel, type, mcu_clamp(average, p->range));
    }
    return MCU_STATUS_OK;
}

/* A window's result, from its maximum, its sum or its sum of squares. */
MCU_INLINE float mcu_pooled(float total, const mcu_pixel_t *at, mcu_pooling_t pooling)
{
    if (pooling == MCU_POOLING_MAX) {
        return total;
    }
    const float mean = total / (float)mcu_tap_count(at);
    return pooling == MCU_POOLING_L2 ? mcu_sqrt(mean) : mean;
}

MCU_INLINE mcu_status_t mcu_pool_float(const mcu_pool_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t type, mcu_pooling_t pooling)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const mcu_window_t *window = &p->window;
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    const bool is_max = pooling == MCU_POOLING_MAX;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            float result = is_max ? -FLT_MAX : 0.0f;

            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                const float value = input[tap.input + channel];
                if (is_max) {
                    result = value > result ? value : result;
                } else {
                    result += pooling == MCU_POOLING_L2 ? value * value : value;
                }
            }
            output[at.output + channel] =
                mcu_clamp_float(mcu_pooled(result, &at, pooling), p->range);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE int32_t mcu_rescale_pooled(float pooled, const mcu_pool_scaling_t *to)
{
    const mcu_float_range_t reach = {(float)(to->range.low - to->zero_point),
                                     (float)(to->range.high - to->zero_point)};
    /* Rounding in whole halves leaves no sum that a compiler could fuse with the product. */
    const int32_t halves = (int32_t)(2.0f * mcu_clamp_float(pooled * to->factor, reach));
    return halves - halves / 2 + to->zero_point;
}

MCU_INLINE mcu_status_t mcu_pool_rescaled(const mcu_pool_rescaled_t *p, mcu_context_t *context,
                                          mcu_dtype_t type, mcu_pooling_t pooling)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            int64_t result = pooling == MCU_POOLING_MAX ? INT32_MIN : 0;

            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                const int64_t value =
                    mcu_load(input, tap.input + channel, type) - p->scaling.input_zero_point;
                if (pooling == MCU_POOLING_MAX) {
                    result = value > result ? value : result;
                } else {
                    result += pooling == MCU_POOLING_L2 ? value * value : value;
                }
            }
            mcu_store(output, at.output + channel, type,
                      mcu_rescale_pooled(mcu_pooled((float)result, &at, pooling), &p->scaling));
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_finish_rescaled(const mcu_finish_rescaled_t *p, mcu_context_t *context,
                                            mcu_dtype_t type)
{
    const int32_t *sums = mcu_input(context, p->sums);
    void *output = mcu_output(context, p->output);
    const int64_t zero_points = (int64_t)p->scaling.input_zero_point * p->count;

    for (int32_t channel = 0; channel < p->channels; channel++) {
        const float mean = (float)(sums[channel] - zero_points) / (float)p->count;
        mcu_store(output, channel, type, mcu_rescale_pooled(mean, &p->scaling));
    }
    return MCU_STATUS_OK;
}

#endif
