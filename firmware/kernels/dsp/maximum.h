/* Maximum pooling and reduction. The output holds the maximum so far, so there is no scratch. */
#ifndef MCU_DSP_MAXIMUM_H
#define MCU_DSP_MAXIMUM_H

#include "../window.h"

/* Accumulates into one or more output pixels the maximum of their taps in one line. The first pass
 * over a pixel ignores what the output held. */
typedef void mcu_max_accumulate_t(const uint8_t *input, uint8_t *output, int32_t pixels,
                                  bool is_first);

/* `max_tap` takes one tap. `max_window` takes all those in a line, unless it is the same. */
MCU_HELPER void mcu_max_pool_rows(const mcu_max_pool_dsp_t *p, const mcu_context_t *context,
                                  mcu_max_accumulate_t *max_window, mcu_max_accumulate_t *max_tap)
{
    const mcu_window_t *window = &p->window;
    const int32_t bytes = p->element_bytes, end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        const mcu_span_t rows = mcu_row_span(window, row);
        uint8_t *output = mcu_output(context, p->output);
        output += mcu_output_row(window, row) * bytes;

        for (int32_t y = rows.first; y < rows.end; y++) {
            const uint8_t *line = mcu_input(context, p->input);
            line += mcu_input_row(window, rows, y) * bytes;

            for (int32_t column = 0; column < window->x.output;) {
                const mcu_span_t columns = mcu_span(&window->x, column);
                const bool is_inner = column == p->first_inner;
                const bool is_whole = is_inner && max_window != max_tap;
                const int32_t pixels = is_inner ? p->inner_pixels : 1;
                uint8_t *pixel = output + column * window->output_channels * bytes;

                for (int32_t x = columns.first; x < (is_whole ? 1 : columns.end); x++) {
                    mcu_max_accumulate_t *max_pixels = is_whole ? max_window : max_tap;
                    max_pixels(line + mcu_input_column(window, columns, x) * bytes, pixel, pixels,
                               y == rows.first && x == columns.first);
                }
                column += pixels;
            }
        }
    }
}

MCU_INLINE mcu_status_t mcu_max_pool_dsp(const mcu_max_pool_dsp_t *p, mcu_context_t *context,
                                         mcu_max_accumulate_t *max_window,
                                         mcu_max_accumulate_t *max_tap)
{
    mcu_max_pool_rows(p, context, max_window, max_tap);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_reduce_max_dsp(const mcu_reduce_max_dsp_t *p, mcu_context_t *context,
                                           mcu_max_accumulate_t *max_pixels)
{
    const uint8_t *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);

    for (int32_t image = 0; image < p->images; image++) {
        max_pixels(input, output, 1, true);
        max_pixels(input + p->pixel_bytes, output, p->pixels - 1, false);
        input += p->pixels * p->pixel_bytes;
        output += p->pixel_bytes;
    }
    return MCU_STATUS_OK;
}

#endif
