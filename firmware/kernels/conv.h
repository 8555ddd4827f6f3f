/* Grouped convolution with OHWI weights. Depthwise and dense layers are special cases of it. */
#ifndef MCU_CONV_H
#define MCU_CONV_H

#include "elementary.h"
#include "fixedpoint.h"
#include "window.h"

/* One output channel's weights, and the input channels that they multiply. */
typedef struct {
    int32_t depth;
    int32_t first_channel;
    int32_t first_line; /* of taps, counted through all the weights */
} mcu_filter_t;

MCU_INLINE mcu_filter_t mcu_filter(const mcu_window_t *window, int32_t groups, bool per_image,
                                   int32_t row, int32_t channel)
{
    const int32_t depth = window->input_channels / groups;
    const int32_t group = channel / (window->output_channels / groups);
    const int32_t set = per_image ? row / window->y.output : 0;
    const mcu_filter_t filter = {depth, group * depth,
                                 (set * window->output_channels + channel) * window->y.taps};
    return filter;
}

/* Where a tap's weights start. */
MCU_INLINE int32_t mcu_tap_weights(const mcu_window_t *window, mcu_filter_t filter, mcu_tap_t tap)
{
    return ((filter.first_line + tap.y) * window->x.taps + tap.x) * filter.depth;
}

/* The products of one filter with one pixel's window. */
MCU_INLINE int32_t mcu_window_sum(const mcu_window_t *window, const mcu_pixel_t *at,
                                  mcu_filter_t filter, const void *input, int32_t input_zero,
                                  mcu_dtype_t type, const void *weights, int32_t weight_zero,
                                  mcu_dtype_t weight_type)
{
    int32_t sum = 0;

    for (mcu_tap_t tap = mcu_taps(at); mcu_next_tap(&tap, window, at);) {
        const int32_t x = tap.input + filter.first_channel;
        const int32_t w = mcu_tap_weights(window, filter, tap);
        for (int32_t i = 0; i < filter.depth; i++) {
            const int32_t value = mcu_load(input, x + i, type) - input_zero;
            const int32_t weight = mcu_load(weights, w + i, weight_type) - weight_zero;
            sum = mcu_wrapping_add(sum, value * weight);
        }
    }
    return sum;
}

MCU_INLINE mcu_status_t mcu_conv(const mcu_conv_t *p, mcu_context_t *context, mcu_dtype_t type,
                                 mcu_dtype_t weight_type)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    const void *weights = mcu_input(context, p->weights);
    const int32_t *bias = mcu_input(context, p->bias);
    void *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const mcu_filter_t filter =
                mcu_filter(window, p->groups, p->weights_per_image, at.row, channel);
            const int32_t weight_zero =
                p->weight_zero_points != NULL ? p->weight_zero_points[channel] : 0;
            const int32_t products = mcu_window_sum(window, &at, filter, input, p->input_zero_point,
                                                    type, weights, weight_zero, weight_type);
            const int32_t sum = mcu_wrapping_add(products, bias != NULL ? bias[channel] : 0);
            mcu_store(output, at.output + channel, type,
                      mcu_requantize(sum, &p->requantization, channel));
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_conv_wide(const mcu_conv_wide_t *p, mcu_context_t *context,
                                      mcu_dtype_t type, mcu_dtype_t weight_type)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    const void *weights = mcu_input(context, p->weights);
    const int64_t *bias = mcu_input(context, p->bias);
    void *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const mcu_filter_t filter =
                mcu_filter(window, p->groups, p->weights_per_image, at.row, channel);
            const int32_t weight_zero =
                p->weight_zero_points != NULL ? p->weight_zero_points[channel] : 0;
            int64_t sum = 0;

            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                const int32_t x = tap.input + filter.first_channel;
                const int32_t w = mcu_tap_weights(window, filter, tap);
                for (int32_t i = 0; i < filter.depth; i++) {
                    const int64_t value = mcu_load(input, x + i, type) - p->input_zero_point;
                    sum += value * (mcu_load(weights, w + i, weight_type) - weight_zero);
                }
            }
            if (bias != NULL) {
                sum = (int64_t)((uint64_t)sum + (uint64_t)bias[channel]);
            }
            mcu_store(output, at.output + channel, type,
                      mcu_requantize_wide(sum, &p->requantization, channel));
        }
    }
    return MCU_STATUS_OK;
}

/* Integer weights lose their zero point here, and are scaled once they are summed. */
MCU_INLINE float mcu_real_weight(const void *weights, int32_t index, mcu_dtype_t type, int32_t zero)
{
    switch (type) {
    case MCU_DTYPE_FLOAT32:
        return ((const float *)weights)[index];
    case MCU_DTYPE_FLOAT16:
        return mcu_float_of_half(((const uint16_t *)weights)[index]);
    default:
        return (float)(mcu_load(weights, index, type) - zero);
    }
}

MCU_INLINE mcu_status_t mcu_conv_float(const mcu_conv_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t type, mcu_dtype_t weight_type)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const mcu_window_t *window = &p->window;
    const float *input = mcu_input(context, p->input);
    const void *weights = mcu_input(context, p->weights);
    const float *bias = mcu_input(context, p->bias);
    float *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const mcu_filter_t filter =
                mcu_filter(window, p->groups, p->weights_per_image, at.row, channel);
            const int32_t weight_zero =
                p->weight_zero_points != NULL ? p->weight_zero_points[channel] : 0;
            float sum = 0.0f;

            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                const int32_t x = tap.input + filter.first_channel;
                const int32_t w = mcu_tap_weights(window, filter, tap);
                for (int32_t i = 0; i < filter.depth; i++) {
                    sum += input[x + i] * mcu_real_weight(weights, w + i, weight_type, weight_zero);
                }
            }
            if (p->weight_scales != NULL) {
                sum *= p->weight_scales[p->scale_per_channel ? channel : 0];
            }
            output[at.output + channel] =
                mcu_clamp_float(bias != NULL ? sum + bias[channel] : sum, p->range);
        }
    }
    return MCU_STATUS_OK;
}

#endif
