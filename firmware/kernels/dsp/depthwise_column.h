/* Int8 depthwise convolution down a column, for rows too short to share inputs or weights. */
#ifndef MCU_DSP_DEPTHWISE_COLUMN_H
#define MCU_DSP_DEPTHWISE_COLUMN_H

#include "lines.h"

/* Makes every channel of a few pixels, one above another. `list` has the input pixel for each tap
 * of each of them, and then where each goes. */
typedef void mcu_depthwise_column_t(const int8_t *const *list, const uint32_t *packed,
                                    int32_t channels);

/* Lists the inputs of the pixels from `row` down, and returns the end of the list. */
MCU_HELPER const int8_t **mcu_list_column(const int8_t **list, const mcu_depthwise_column_dsp_t *p,
                                          const int8_t *input, const int8_t *padding, int32_t row,
                                          int32_t column)
{
    const mcu_window_t *window = &p->window;
    const int32_t image = row / window->y.output * window->y.input;
    const int32_t top = row % window->y.output * window->y.stride - window->y.padding;
    const int32_t left = column * window->x.stride - window->x.padding;
    /* Where each pixel's tap is the next tap of the pixel above, an input is listed only once. */
    const int32_t height = window->y.taps + (p->slides ? p->pixels - 1 : 0);
    const int32_t pixels = p->slides ? 1 : p->pixels;

    for (int32_t tap = 0; tap < height * window->x.taps; tap++) {
        const int32_t x = left + tap % window->x.taps * window->x.dilation;
        /* Unsigned, since pixels beyond the last row may be very far beyond the input. */
        uint32_t y =
            (uint32_t)(tap / window->x.taps) * (uint32_t)window->y.dilation + (uint32_t)top;

        for (int32_t pixel = 0; pixel < pixels; pixel++, y += (uint32_t)window->y.stride) {
            if (y < (uint32_t)window->y.input && x >= 0 && x < window->x.input) {
                const int32_t line = (image + (int32_t)y) % window->input_rows_held;
                *list++ = input + (line * window->x.input + x) * window->input_channels;
            } else {
                *list++ = padding;
            }
        }
    }
    return list;
}

MCU_HELPER void mcu_depthwise_columns(const mcu_depthwise_column_dsp_t *p,
                                      const mcu_context_t *context,
                                      mcu_depthwise_column_t *make_column)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    const int8_t **list = mcu_output(context, p->list);
    uint32_t *zero_points = mcu_output(context, p->padding);
    /* In a layer with no padding, only pixels that are thrown away reach beyond the input. */
    const int8_t *padding = p->padding_words > 0 ? (const int8_t *)zero_points : input;
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t word = 0; word < p->padding_words; word++) {
        zero_points[word] = (uint32_t)p->four_zero_points;
    }
    for (int32_t row = context->first_row, rows; row < end_row; row += rows) {
        rows = mcu_min(p->pixels - (row - context->first_row) % p->pixels, end_row - row);
        rows = mcu_min(rows, window->y.output - row % window->y.output);
        rows = mcu_min(rows, window->output_rows_held);

        for (int32_t column = 0; column < window->x.output; column++) {
            const int8_t **places = mcu_list_column(list, p, input, padding, row, column);
            /* Pixels are stored from the bottom up, so the last real one replaces any surplus. */
            for (int32_t pixel = 0; pixel < p->pixels; pixel++) {
                places[pixel] = output + mcu_output_row(window, row + mcu_min(pixel, rows - 1)) +
                                column * window->output_channels;
            }
            make_column(list, p->packed, window->output_channels);
        }
    }
}

MCU_INLINE mcu_status_t mcu_depthwise_column_dsp(const mcu_depthwise_column_dsp_t *p,
                                                 mcu_context_t *context,
                                                 mcu_depthwise_column_t *make_column)
{
    mcu_depthwise_columns(p, context, make_column);
    return MCU_STATUS_OK;
}

#endif
