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

/* The taps of one pixel that are not padding. Lines wrap round at `size`, as in a line buffer. */
typedef struct {
    int32_t start, size;
    int32_t height, pitch;
    int32_t width, stride;
} mcu_tap_box_t;

MCU_INLINE mcu_tap_box_t mcu_tap_box(const mcu_window_t *window, const mcu_pixel_t *at)
{
    const int32_t line = window->x.input * window->input_channels;
    const mcu_tap_box_t box = {mcu_input_row(window, at->rows, at->rows.first) +
                                   mcu_input_column(window, at->columns, at->columns.first),
                               window->input_rows_held * line,
                               at->rows.end - at->rows.first,
                               window->y.dilation * line,
                               at->columns.end - at->columns.first,
                               window->x.dilation * window->input_channels};
    return box;
}

MCU_INLINE int32_t mcu_next_line(const mcu_tap_box_t *box, int32_t start)
{
    return start + box->pitch < box->size ? start + box->pitch : start + box->pitch - box->size;
}

/* The maxima or sums of a pixel's window, for `lanes` channels from `channel` on. */
MCU_INLINE void mcu_pool_lanes(const mcu_tap_box_t *box, const void *input, int32_t channel,
                               mcu_dtype_t type, bool is_max, int32_t lanes, int32_t *results)
{
    const int32_t identity = is_max ? INT32_MIN : 0;
    int32_t totals[MCU_LANES] = {identity, identity, identity, identity};

    for (int32_t y = 0, start = box->start + channel; y < box->height; y++) {
        mcu_fold_lanes(totals, lanes, input, start, box->stride, box->width, type, is_max);
        start = mcu_next_line(box, start);
    }
    results[0] = totals[0];
    results[1] = totals[1];
    results[2] = totals[2];
    results[3] = totals[3];
}

/* The same for the group of channels at `channel`, whose size it returns. */
MCU_INLINE int32_t mcu_pool_group(const mcu_tap_box_t *box, const void *input, int32_t channel,
                                  int32_t channels, mcu_dtype_t type, bool is_max, int32_t *results)
{
    if (channels - channel >= MCU_LANES) {
        mcu_pool_lanes(box, input, channel, type, is_max, MCU_LANES, results);
        return MCU_LANES;
    }
    mcu_pool_lanes(box, input, channel, type, is_max, 1, results);
    return 1;
}

MCU_INLINE void mcu_pool_pixel(const mcu_pool_t *p, const mcu_pixel_t *at, const void *input,
                               void *output, mcu_dtype_t type, bool is_max)
{
    const mcu_tap_box_t box = mcu_tap_box(&p->window, at);
    const int32_t count = box.height * box.width, channels = p->window.output_channels;
    const mcu_range_t range = p->range;

    MCU_ASSERT(count > 0);
    for (int32_t channel = 0; channel < channels;) {
        int32_t results[MCU_LANES];
        const int32_t lanes = mcu_pool_group(&box, input, channel, channels, type, is_max, results);
        for (int32_t lane = 0; lane < lanes; lane++, channel++) {
            const int32_t result =
                is_max ? results[lane] : mcu_rounded_average(results[lane], count);
            mcu_store(output, at->output + channel, type, mcu_clamp(result, range));
        }
    }
}

MCU_INLINE mcu_status_t mcu_pool(const mcu_pool_t *p, mcu_context_t *context, mcu_dtype_t type,
                                 mcu_pooling_t pooling)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, &p->window, context);) {
        mcu_pool_pixel(p, &at, input, output, type, pooling == MCU_POOLING_MAX);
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
MCU_INLINE float mcu_pooled(float total, int32_t count, mcu_pooling_t pooling)
{
    if (pooling == MCU_POOLING_MAX) {
        return total;
    }
    const float mean = total / (float)count;
    return pooling == MCU_POOLING_L2 ? mcu_sqrt(mean) : mean;
}

MCU_INLINE float mcu_fold_float(float total, float value, mcu_pooling_t pooling)
{
    if (pooling == MCU_POOLING_MAX) {
        return value > total ? value : total;
    }
    return total + (pooling == MCU_POOLING_L2 ? value * value : value);
}

/* Makes 1 channel of a pixel, or MCU_LANES of them. `input` and `output` are at the first. */
MCU_UNROLLED void mcu_pool_float_lanes(const mcu_tap_box_t *box, const float *input, float *output,
                                       mcu_float_range_t range, mcu_pooling_t pooling,
                                       int32_t lanes)
{
    const int32_t count = box->height * box->width;
    float a = pooling == MCU_POOLING_MAX ? -FLT_MAX : 0.0f, b = a, c = a, d = a;

    for (int32_t y = 0, start = box->start; y < box->height; y++) {
        for (int32_t left = box->width, at = start; left > 0; left--, at += box->stride) {
            const float *values = input + at;
            a = mcu_fold_float(a, values[0], pooling);
            if (lanes == MCU_LANES) {
                b = mcu_fold_float(b, values[1], pooling);
                c = mcu_fold_float(c, values[2], pooling);
                d = mcu_fold_float(d, values[3], pooling);
            }
        }
        start = mcu_next_line(box, start);
    }
    output[0] = mcu_clamp_float(mcu_pooled(a, count, pooling), range);
    if (lanes == MCU_LANES) {
        output[1] = mcu_clamp_float(mcu_pooled(b, count, pooling), range);
        output[2] = mcu_clamp_float(mcu_pooled(c, count, pooling), range);
        output[3] = mcu_clamp_float(mcu_pooled(d, count, pooling), range);
    }
}

MCU_INLINE void mcu_pool_float_pixel(const mcu_pool_float_t *p, const mcu_pixel_t *at,
                                     const float *input, float *output, mcu_pooling_t pooling)
{
    const mcu_tap_box_t box = mcu_tap_box(&p->window, at);
    const mcu_float_range_t range = p->range;
    int32_t left = p->window.output_channels;

    output += at->output;
    for (; left >= MCU_LANES; left -= MCU_LANES, input += MCU_LANES, output += MCU_LANES) {
        mcu_pool_float_lanes(&box, input, output, range, pooling, MCU_LANES);
    }
    for (; left > 0; left--) {
        mcu_pool_float_lanes(&box, input++, output++, range, pooling, 1);
    }
}

MCU_INLINE mcu_status_t mcu_pool_float(const mcu_pool_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t type, mcu_pooling_t pooling)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, &p->window, context);) {
        mcu_pool_float_pixel(p, &at, input, output, pooling);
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

/* Up to this many taps, a sum of int16 values fits in 32 bits with or without their zero point. */
#define MCU_MOST_NARROW_TAPS 32767

MCU_INLINE mcu_status_t mcu_pool_rescaled(const mcu_pool_rescaled_t *p, mcu_context_t *context,
                                          mcu_dtype_t type, mcu_pooling_t pooling)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const mcu_pool_scaling_t scaling = p->scaling;
    const int32_t channels = window->output_channels;
    const bool is_max = pooling == MCU_POOLING_MAX;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        const mcu_tap_box_t box = mcu_tap_box(window, &at);
        const int32_t count = box.height * box.width;
        const bool is_narrow =
            is_max || (pooling != MCU_POOLING_L2 && count <= MCU_MOST_NARROW_TAPS);

        for (int32_t channel = 0; is_narrow && channel < channels;) {
            int32_t totals[MCU_LANES];
            const int32_t lanes =
                mcu_pool_group(&box, input, channel, channels, type, is_max, totals);
            for (int32_t lane = 0; lane < lanes; lane++, channel++) {
                const int32_t total =
                    totals[lane] - scaling.input_zero_point * (is_max ? 1 : count);
                mcu_store(output, at.output + channel, type,
                          mcu_rescale_pooled(mcu_pooled((float)total, count, pooling), &scaling));
            }
        }
        for (int32_t channel = 0; !is_narrow && channel < channels; channel++) {
            int64_t total = 0;

            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                const int64_t value =
                    mcu_load(input, tap.input + channel, type) - scaling.input_zero_point;
                total += pooling == MCU_POOLING_L2 ? value * value : value;
            }
            mcu_store(output, at.output + channel, type,
                      mcu_rescale_pooled(mcu_pooled((float)total, count, pooling), &scaling));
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
