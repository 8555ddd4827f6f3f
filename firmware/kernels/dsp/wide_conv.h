/* Int16 and uint8 convolutions and dense layers, as a matrix product over up to four pixels. */
#ifndef MCU_DSP_WIDE_CONV_H
#define MCU_DSP_WIDE_CONV_H

#include "lines.h"

/* Gives the window that starts `origin` elements into each line: in `lane`, or where it lies. */
typedef const int16_t *mcu_wide_gather_t(int16_t *lane, const void *input, const int32_t *lines,
                                         int32_t origin);
/* Makes every channel of each pixel in a tile. */
typedef void mcu_wide_multiply_t(const int16_t *tile, void *output, const uint32_t *packed);

MCU_HELPER void mcu_wide_conv_rows(const mcu_wide_layer_t *p, const mcu_wide_tile_t *tile,
                                   const mcu_context_t *context, mcu_wide_gather_t *gather,
                                   mcu_wide_multiply_t *multiply_all,
                                   mcu_wide_multiply_t *multiply_rest)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    const uint32_t *packed = p->packed;
    int32_t *lines = mcu_output(context, p->lines);
    int16_t *first_lane = mcu_output(context, tile->lanes);
    const int32_t stride = window->x.stride * window->input_channels;
    const int32_t lanes = tile->pixels, lane_length = tile->lane_length;
    const int32_t tile_bytes = lanes * window->output_channels * p->element_bytes;

    for (int32_t row = context->first_row; row < mcu_end_row(window, context); row++) {
        uint8_t *output = mcu_output(context, p->output);
        int32_t origin = -window->x.padding * window->input_channels;
        output += mcu_output_row(window, row) * p->element_bytes;
        mcu_list_lines(lines, window, row);

        for (int32_t left = window->x.output; left > 0; left -= lanes) {
            for (int32_t lane = lane_length ? mcu_min(left, lanes) - 1 : 0; lane > 0; lane--) {
                gather(first_lane + lane * lane_length, input, lines, origin + lane * stride);
            }
            (left < lanes ? multiply_rest : multiply_all)(gather(first_lane, input, lines, origin),
                                                          output, packed);
            origin += lanes * stride;
            output += left > lanes ? tile_bytes : 0;
        }
    }
}

MCU_INLINE mcu_status_t mcu_wide_conv32_dsp(const mcu_wide_conv32_dsp_t *p, mcu_context_t *context,
                                            mcu_wide_gather_t *gather,
                                            mcu_wide_multiply_t *multiply_all,
                                            mcu_wide_multiply_t *multiply_rest)
{
    mcu_wide_conv_rows(&p->layer, &p->tile, context, gather, multiply_all, multiply_rest);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_wide_conv64_dsp(const mcu_wide_conv64_dsp_t *p, mcu_context_t *context,
                                            mcu_wide_gather_t *gather,
                                            mcu_wide_multiply_t *multiply_all,
                                            mcu_wide_multiply_t *multiply_rest)
{
    mcu_wide_conv_rows(&p->layer, &p->tile, context, gather, multiply_all, multiply_rest);
    return MCU_STATUS_OK;
}

#endif
