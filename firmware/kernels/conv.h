/* Grouped convolution with OHWI weights. Depthwise and dense layers are special cases of it. */
#ifndef MCU_CONV_H
#define MCU_CONV_H

#include "fixedpoint.h"
#include "window.h"

MCU_INLINE mcu_status_t mcu_conv(const mcu_conv_t *p, mcu_context_t *context, mcu_dtype_t type,
                                 mcu_dtype_t weight_type)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    const void *weights = mcu_input(context, p->weights);
    const int32_t *bias = mcu_input(context, p->bias);
    void *output = mcu_output(context, p->output);
    const int32_t depth = window->input_channels / p->groups;
    const int32_t group_size = window->output_channels / p->groups;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const int32_t weight_zero = p->weight_zero_points ? p->weight_zero_points[channel] : 0;
            int32_t sum = bias ? bias[channel] : 0;

            for (int32_t y = at.rows.first; y < at.rows.end; y++) {
                const int32_t row =
                    mcu_input_row(window, at.rows, y) + channel / group_size * depth;
                for (int32_t x = at.columns.first; x < at.columns.end; x++) {
                    const int32_t pixel = row + mcu_input_column(window, at.columns, x);
                    const int32_t tap =
                        ((channel * window->y.taps + y) * window->x.taps + x) * depth;
                    for (int32_t i = 0; i < depth; i++) {
                        const int32_t value =
                            mcu_load(input, pixel + i, type) - p->input_zero_point;
                        const int32_t weight =
                            mcu_load(weights, tap + i, weight_type) - weight_zero;
                        sum = mcu_wrapping_add(sum, value * weight);
                    }
                }
            }
            mcu_store(output, at.output + channel, type,
                      mcu_requantize(sum, &p->requantization, channel));
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_conv_float(const mcu_conv_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t type, mcu_dtype_t weight_type)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32 && weight_type == MCU_DTYPE_FLOAT32);
    const mcu_window_t *window = &p->window;
    const float *input = mcu_input(context, p->input);
    const float *weights = mcu_input(context, p->weights);
    const float *bias = mcu_input(context, p->bias);
    float *output = mcu_output(context, p->output);
    const int32_t depth = window->input_channels / p->groups;
    const int32_t group_size = window->output_channels / p->groups;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            float sum = 0.0f;

            for (int32_t y = at.rows.first; y < at.rows.end; y++) {
                const int32_t row =
                    mcu_input_row(window, at.rows, y) + channel / group_size * depth;
                for (int32_t x = at.columns.first; x < at.columns.end; x++) {
                    const int32_t pixel = row + mcu_input_column(window, at.columns, x);
                    const int32_t tap =
                        ((channel * window->y.taps + y) * window->x.taps + x) * depth;
                    for (int32_t i = 0; i < depth; i++) {
                        sum += input[pixel + i] * weights[tap + i];
                    }
                }
            }
            output[at.output + channel] =
                mcu_clamp_float(bias ? sum + bias[channel] : sum, p->range);
        }
    }
    return MCU_STATUS_OK;
}

#endif
