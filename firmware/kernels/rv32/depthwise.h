/* Int8 depthwise convolution for RV32IM, in strips along a row. */
#ifndef MCU_RV32_DEPTHWISE_H
#define MCU_RV32_DEPTHWISE_H

#include "lines.h"

/* `offset` leads from a line to the strip's first tap, and `skipped` past the weights of the lines
 * above the image. */
typedef void mcu_rv32_strip_t(const mcu_filters_t *filters, const int8_t **lines,
                              const int8_t **lines_end, int32_t offset, int8_t *output,
                              int32_t skipped, int32_t input_zero_point);

MCU_HELPER void mcu_rv32_run_strips(const mcu_depthwise_rv32_t *p, const mcu_context_t *context,
                                    mcu_rv32_strip_t *first, mcu_rv32_strip_t *middle,
                                    mcu_rv32_strip_t *last)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    const int8_t **lines = mcu_output(context, p->lines);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        const mcu_span_t rows = mcu_row_span(window, row);
        const int8_t **lines_end = mcu_rv32_list_lines(window, input, rows, lines);
        int8_t *output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);
        mcu_rv32_strip_t *run = first;

        for (int32_t column = 0, end = p->first_pixels; column < window->x.output;) {
            const int32_t x = column * window->x.stride - window->x.padding;
            run(&p->filters, lines, lines_end, x * window->input_channels,
                output + column * window->output_channels, rows.first * window->x.taps,
                p->input_zero_point);
            column = end;
            end += p->middle_pixels;
            run = end < window->x.output ? middle : last;
        }
    }
}

MCU_INLINE mcu_status_t mcu_depthwise_rv32(const mcu_depthwise_rv32_t *p, mcu_context_t *context,
                                           mcu_rv32_strip_t *first, mcu_rv32_strip_t *middle,
                                           mcu_rv32_strip_t *last)
{
    mcu_rv32_run_strips(p, context, first, middle, last);
    return MCU_STATUS_OK;
}

#endif
