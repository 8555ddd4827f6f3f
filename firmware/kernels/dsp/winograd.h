/* Int8 3x3 convolution by Winograd's method, in strips of 2 rows by 8 columns of outputs.
 * winograd.inc gives the arithmetic. */
#ifndef MCU_DSP_WINOGRAD_H
#define MCU_DSP_WINOGRAD_H

#include "lines.h"

#define MCU_WINOGRAD_LINES 4
#define MCU_WINOGRAD_COLUMNS 8

/* winograd.inc knows the order of the members. */
typedef struct {
    uint32_t *terms;
    int32_t *sums;
    const uint32_t *packed;
    int8_t *upper; /* the first output of each row; the upper row is written first */
    int8_t *lower;
    int32_t bytes; /* of each row */
} mcu_winograd_operands_t;

/* Transforms one column of a strip's input, given its pixel in each line. */
typedef void mcu_winograd_column_t(uint32_t *to, const int8_t *const *pixels);
/* Makes every channel of a strip whose columns have been transformed. */
typedef void mcu_winograd_strip_t(const mcu_winograd_operands_t *operands);

/* Makes two rows of one image. If they are the same row, the upper is made from padding, and the
 * lower then replaces it. */
MCU_HELPER void mcu_winograd_rows(const mcu_winograd_dsp_t *p, const mcu_context_t *context,
                                  int32_t upper, int32_t lower,
                                  mcu_winograd_column_t *spread_column,
                                  mcu_winograd_strip_t *make_strip)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    const int8_t *padding = p->padding;
    int8_t *output = mcu_output(context, p->output);
    const int32_t depth = window->input_channels;
    const int32_t width = window->x.input;
    mcu_winograd_operands_t operands;
    int32_t lines[MCU_WINOGRAD_LINES + 1];

    mcu_list_lines(lines, window, upper);
    mcu_list_lines(lines + 1, window, lower);
    if (upper == lower) {
        lines[0] = MCU_LINE_PADDING;
    }
    operands.terms = mcu_output(context, p->terms);
    operands.sums = mcu_output(context, p->sums);
    operands.packed = p->packed;

    for (int32_t first = 0; first < window->x.output; first += MCU_WINOGRAD_COLUMNS) {
        const int32_t columns = mcu_min(window->x.output - first, MCU_WINOGRAD_COLUMNS);
        const int32_t origin = first - window->x.padding;

        for (int32_t column = 0; column < MCU_WINOGRAD_COLUMNS + 2; column++) {
            const int32_t x = origin + column;
            const int8_t *pixels[MCU_WINOGRAD_LINES];
            for (int32_t line = 0; line < MCU_WINOGRAD_LINES; line++) {
                const bool is_input = x >= 0 && x < width && lines[line] != MCU_LINE_PADDING;
                pixels[line] = is_input ? input + lines[line] + x * depth : padding;
            }
            spread_column(operands.terms + column, pixels);
        }
        operands.upper = output + mcu_output_row(window, upper) + first * window->output_channels;
        operands.lower = output + mcu_output_row(window, lower) + first * window->output_channels;
        operands.bytes = columns * window->output_channels;
        make_strip(&operands);
    }
}

MCU_INLINE mcu_status_t mcu_winograd_dsp(const mcu_winograd_dsp_t *p, mcu_context_t *context,
                                         mcu_winograd_column_t *spread_column,
                                         mcu_winograd_strip_t *make_strip)
{
    const int32_t end_row = mcu_end_row(&p->window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        const int32_t upper = row;
        const bool starts_pair = (row - context->first_row) % 2 == 0;
        if (starts_pair && row + 1 < end_row && (row + 1) % p->window.y.output != 0) {
            row++;
        }
        mcu_winograd_rows(p, context, upper, row, spread_column, make_strip);
    }
    return MCU_STATUS_OK;
}

#endif
