/* Int16 and uint8 convolutions and dense layers, as a matrix product over one or two pixels. */
#ifndef MCU_DSP_WIDE_CONV_H
#define MCU_DSP_WIDE_CONV_H

#include "lines.h"

/* Gives the window that starts `origin` elements into each line: in `lane`, or where it lies. */
typedef const int16_t *mcu_wide_gather_t(int16_t *lane, const void *input, const int32_t *lines,
                                         int32_t origin);
/* Makes every channel of one pixel, or of two. */
typedef void mcu_wide_multiply_t(const int16_t *tile, void *output, const uint32_t *packed);

MCU_HELPER void mcu_wide_conv_rows(const mcu_wide_layer_t *p, const mcu_wide_tile_t *tile,
                                   const mcu_context_t *context, mcu_wide_gather_t *gather,
                                   mcu_wide_multiply_t *multiply_two,
                                   mcu_wide_multiply_t *multiply_one)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    const uint32_t *packed = p->packed;
    int32_t *lines = mcu_output(context, p->lines);
    int16_t *first_lane = mcu_output(context, tile->lanes);
    int16_t *second_lane = first_lane + tile->second_lane;
    const int32_t stride = window->x.stride * window->input_channels;
    const int32_t pixel_bytes = window->output_channels * p->element_bytes;

    for (int32_t row = context->first_row; row < mcu_end_row(window, context); row++) {
        uint8_t *output = mcu_output(context, p->output);
        int32_t origin = -window->x.padding * window->input_channels;
        output += mcu_output_row(window, row) * p->element_bytes;
        mcu_list_lines(lines, window, row);

        for (int32_t left = tile->pairs; left > 0; left--) {
            gather(second_lane, input, lines, origin + stride);
            multiply_two(gather(first_lane, input, lines, origin), output, packed);
            origin += 2 * stride;
            output += 2 * pixel_bytes;
        }
        for (int32_t left = window->x.output - 2 * tile->pairs; left > 0; left--) {
            multiply_one(gather(first_lane, input, lines, origin), output, packed);
            origin += stride;
            output += pixel_bytes;
        }
    }
}

MCU_INLINE mcu_status_t mcu_wide_conv32_dsp(const mcu_wide_conv32_dsp_t *p, mcu_context_t *context,
                                            mcu_wide_gather_t *gather,
                                            mcu_wide_multiply_t *multiply_two,
                                            mcu_wide_multiply_t *multiply_one)
{
    mcu_wide_conv_rows(&p->layer, &p->tile, context, gather, multiply_two, multiply_one);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_wide_conv64_dsp(const mcu_wide_conv64_dsp_t *p, mcu_context_t *context,
                                            mcu_wide_gather_t *gather,
                                            mcu_wide_multiply_t *multiply_two,
                                            mcu_wide_multiply_t *multiply_one)
{
    mcu_wide_conv_rows(&p->layer, &p->tile, context, gather, multiply_two, multiply_one);
    return MCU_STATUS_OK;
}

#endif
