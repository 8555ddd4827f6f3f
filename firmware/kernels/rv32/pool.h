/* Int8 maximum and average pooling for RV32IM. */
#ifndef MCU_RV32_POOL_H
#define MCU_RV32_POOL_H

#include "lines.h"

/* Makes `pixels` whose windows each have `columns` inputs, the first at `offset` in each line. */
typedef void mcu_rv32_pool_t(const mcu_pool_strides_t *strides, const int8_t **lines,
                             const int8_t **lines_end, int32_t offset, int32_t columns,
                             int32_t pixels, int8_t *output);

MCU_HELPER void mcu_rv32_run_pool(const mcu_pool_rv32_t *p, const mcu_context_t *context,
                                  mcu_rv32_pool_t *run)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    const int8_t **lines = mcu_output(context, p->lines);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        const int8_t **end = mcu_rv32_list_lines(window, input, mcu_row_span(window, row), lines);
        int8_t *output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);

        for (int32_t column = 0; column < window->x.output;) {
            const mcu_span_t span = mcu_span(&window->x, column);
            const int32_t pixels = column == p->first_inner ? p->inner_pixels : 1;
            MCU_ASSERT(end != lines && span.first < span.end);
            run(&p->strides, lines, end, mcu_input_column(window, span, span.first),
                span.end - span.first, pixels, output + column * window->output_channels);
            column += pixels;
        }
    }
}

MCU_INLINE mcu_status_t mcu_pool_rv32(const mcu_pool_rv32_t *p, mcu_context_t *context,
                                      mcu_rv32_pool_t *run)
{
    mcu_rv32_run_pool(p, context, run);
    return MCU_STATUS_OK;
}

#endif
