/* Int8 depthwise convolution with a window of 3 by 3, a few rows at a time. */
#ifndef MCU_DSP_DEPTHWISE_3X3_H
#define MCU_DSP_DEPTHWISE_3X3_H

#include "lines.h"
#include "staging.h"

/* The three input lines that make an output row, in any order. The assembly knows this layout. */
typedef struct {
    /* Where the lines are adjacent, each of these is the start of the first. */
    const int8_t *starts[3];
    /* Where each line's weights are in a channel's part of `packed`, in bytes. */
    int32_t weights[3];
    /* All ones where the line stands in for padding, and so has no effect. */
    int16_t is_padding[3];
} mcu_three_lines_t;

/* Makes `rows` adjacent rows, of which `lines` describes the first. */
typedef void mcu_depthwise_3x3_row_t(const mcu_three_lines_t *lines, int8_t *output,
                                     const uint32_t *packed, int32_t rows);

MCU_HELPER void mcu_find_three_lines(mcu_three_lines_t *restrict lines, const int8_t *input,
                                     const mcu_depthwise3x3_dsp_t *p, int32_t row)
{
    const mcu_window_t *window = &p->window;
    const int32_t image = row / window->y.output * window->y.input;
    const int32_t held = window->input_rows_held;
    int32_t y = row % window->y.output * window->y.stride - window->y.padding;
    /* Adjacent lines are the three in the buffer that include all that the row needs. */
    const int32_t top = mcu_max(mcu_min(image + y, held - 3), 0);
    uint32_t line = p->adjacent ? (uint32_t)((image + y - top) % 3 + 3) : 0;

    for (int32_t tap = 0; tap < 3; tap++, line++, y += window->y.dilation) {
        const bool is_input = (uint32_t)y < (uint32_t)window->y.input;
        line -= line < 3 ? 0 : 3;
        const int32_t at = p->adjacent ? top : is_input ? (image + y) % held : 0;
        lines->starts[line] = input + at * window->x.input * window->input_channels;
        lines->weights[line] = 4 * (2 + tap);
        lines->is_padding[line] = is_input ? 0 : -1;
    }
}

/* How many of `most` rows can be made together. They meet no line of padding, and do not wrap. */
MCU_INLINE int32_t mcu_count_inner_rows(const mcu_window_t *window, int32_t row, int32_t most)
{
    const int32_t within = row % window->y.output, held = window->output_rows_held;
    const int32_t y = within * window->y.stride - window->y.padding;
    if (most == 1 || y < 0 || y + 3 > window->y.input) {
        return 1;
    }
    most = mcu_min(most, mcu_min(window->y.output - within, held - row % held));
    return mcu_min(most, (window->y.input - y - 3) / window->y.stride + 1);
}

MCU_HELPER void mcu_depthwise_3x3_rows(const mcu_depthwise3x3_dsp_t *p,
                                       const mcu_context_t *context,
                                       mcu_depthwise_3x3_row_t *make_row)
{
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    const int32_t end_row = mcu_end_row(&p->window, context);
    const uint32_t *const packed = mcu_stage(&p->table, context);

    for (int32_t row = context->first_row, rows; row < end_row; row += rows) {
        const int32_t in_group = p->rows_together - (row - context->first_row) % p->rows_together;
        mcu_three_lines_t lines;
        rows = mcu_count_inner_rows(&p->window, row, mcu_min(in_group, end_row - row));
        mcu_find_three_lines(&lines, input, p, row);
        make_row(&lines, output + mcu_output_row(&p->window, row), packed, rows);
    }
}

MCU_INLINE mcu_status_t mcu_depthwise3x3_dsp(const mcu_depthwise3x3_dsp_t *p,
                                             mcu_context_t *context,
                                             mcu_depthwise_3x3_row_t *make_row)
{
    mcu_depthwise_3x3_rows(p, context, make_row);
    return MCU_STATUS_OK;
}

#endif
