/* The gradients of convolutions, which include dense layers, and of pools. Each adds to a total. */
#ifndef MCU_GRADIENT_WINDOWS_H
#define MCU_GRADIENT_WINDOWS_H

#include "../window.h"
#include "scaled.h"

MCU_INLINE mcu_status_t mcu_conv_gradient(const mcu_conv_gradient_t *p, mcu_context_t *context,
                                          mcu_factor_t factor, bool is_depthwise)
{
    const mcu_window_t *window = &p->window;
    const float *gradient = mcu_input(context, p->gradient);
    const float *other = mcu_input(context, p->other);
    float *total = mcu_output(context, p->total);
    const int32_t channels = window->output_channels, per_group = channels / p->groups;
    const int32_t depth = is_depthwise ? 1 : window->input_channels / p->groups;
    const int32_t channel_stride = is_depthwise ? 1 : window->y.taps * window->x.taps * depth;
    const int32_t tap_stride = is_depthwise ? channels : depth;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < channels; channel++) {
            const float slope = gradient[at.output + channel];
            const int32_t group_start = channel / per_group * depth;
            if (slope == 0.0f) {
                continue; /* as about half are, behind a RELU */
            }
            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                const int32_t input = tap.input + group_start;
                const int32_t weight =
                    channel * channel_stride + (tap.y * window->x.taps + tap.x) * tap_stride;
                if (factor == MCU_FACTOR_WEIGHTS) {
                    mcu_add_scaled(total + weight, slope, other + input, depth);
                } else {
                    mcu_add_scaled(total + input, slope, other + weight, depth);
                }
            }
        }
    }
    return MCU_STATUS_OK;
}

/* Where the first largest element of a pixel's window is, or -1 if none is above -FLT_MAX. */
MCU_INLINE int32_t mcu_pool_winner(const mcu_window_t *window, const mcu_pixel_t *at,
                                   const float *input, int32_t channel)
{
    float largest = -FLT_MAX;
    int32_t winner = -1;

    for (mcu_tap_t tap = mcu_taps(at); mcu_next_tap(&tap, window, at);) {
        if (input[tap.input + channel] > largest) {
            winner = tap.input + channel;
            largest = input[winner];
        }
    }
    return winner;
}

MCU_INLINE mcu_status_t mcu_pool_gradient(const mcu_pool_gradient_t *p, mcu_context_t *context,
                                          bool is_max)
{
    const mcu_window_t *window = &p->window;
    const float *gradient = mcu_input(context, p->gradient);
    const float *input = is_max ? mcu_input(context, p->input) : NULL;
    float *total = mcu_output(context, p->total);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        if (is_max) {
            for (int32_t channel = 0; channel < window->output_channels; channel++) {
                const int32_t winner = mcu_pool_winner(window, &at, input, channel);
                if (winner >= 0) {
                    total[winner] += gradient[at.output + channel];
                }
            }
        } else {
            const float share = 1.0f / (float)mcu_tap_count(&at);
            for (mcu_tap_t tap = mcu_taps(&at); mcu_next_tap(&tap, window, &at);) {
                mcu_add_scaled(total + tap.input, share, gradient + at.output,
                               window->output_channels);
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
