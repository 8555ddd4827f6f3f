/* Int16 and uint8 depthwise convolution, a pixel at a time. */
#ifndef MCU_DSP_WIDE_DEPTHWISE_H
#define MCU_DSP_WIDE_DEPTHWISE_H

#include "lines.h"

/* Makes every channel of the pixel whose inputs are `offset` bytes past the listed taps. */
typedef void mcu_wide_depthwise_pixel_t(const uint32_t *taps, void *output, const uint32_t *packed,
                                        int32_t offset);

/* Writes the address of each tap of the window that starts at column `origin`, or 0 for padding. */
MCU_HELPER void mcu_wide_list_taps(uint32_t *restrict taps, const mcu_wide_layer_t *p,
                                   const uint8_t *input, const int32_t *lines, int32_t origin)
{
    const mcu_axis_t x = p->window.x;
    const int32_t depth = p->window.input_channels, bytes = p->element_bytes;

    for (; *lines != MCU_LINE_END; lines++) {
        for (int32_t left = x.taps, column = origin; left > 0; left--, column += x.dilation) {
            const bool is_input = *lines >= 0 && (uint32_t)column < (uint32_t)x.input;
            *taps++ = is_input ? (uint32_t)(uintptr_t)&input[(*lines + column * depth) * bytes] : 0;
        }
    }
}

MCU_HELPER void mcu_wide_depthwise_rows(const mcu_wide_layer_t *p, const mcu_context_t *context,
                                        uint32_t *taps, mcu_wide_depthwise_pixel_t *make_pixel)
{
    const mcu_window_t *window = &p->window;
    const uint8_t *input = mcu_input(context, p->input);
    int32_t *lines = mcu_output(context, p->lines);
    const int32_t stride = window->x.stride;
    const int32_t pixel_bytes = window->output_channels * p->element_bytes;
    const int32_t inner_end = window->x.input - (window->x.taps - 1) * window->x.dilation;

    for (int32_t row = context->first_row; row < mcu_end_row(window, context); row++) {
        uint8_t *output = mcu_output(context, p->output);
        int32_t origin = -window->x.padding, listed = -1;
        output += mcu_output_row(window, row) * p->element_bytes;
        mcu_list_lines(lines, window, row);

        for (int32_t left = window->x.output; left > 0; left--) {
            /* One list serves all the windows that are clear of both ends of the line. */
            if (listed < 0 || origin >= inner_end) {
                mcu_wide_list_taps(taps, p, input, lines, origin);
                listed = origin;
            }
            make_pixel(taps, output, p->packed, (origin - listed) * pixel_bytes);
            origin += stride;
            output += pixel_bytes;
        }
    }
}

MCU_INLINE mcu_status_t mcu_wide_depthwise32_dsp(const mcu_wide_depthwise32_dsp_t *p,
                                                 mcu_context_t *context,
                                                 mcu_wide_depthwise_pixel_t *make_pixel)
{
    mcu_wide_depthwise_rows(&p->layer, context, mcu_output(context, p->taps), make_pixel);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_wide_depthwise64_dsp(const mcu_wide_depthwise64_dsp_t *p,
                                                 mcu_context_t *context,
                                                 mcu_wide_depthwise_pixel_t *make_pixel)
{
    mcu_wide_depthwise_rows(&p->layer, context, mcu_output(context, p->taps), make_pixel);
    return MCU_STATUS_OK;
}

#endif
