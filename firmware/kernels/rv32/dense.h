/* Int8 dense layers for RV32IM: a 1x1 window that meets no padding, one pixel at a time. */
#ifndef MCU_RV32_DENSE_H
#define MCU_RV32_DENSE_H

#include "../window.h"

typedef void mcu_rv32_dense_t(const mcu_filters_t *filters, const int8_t *input,
                              const int8_t *input_end, int8_t *output);

MCU_HELPER void mcu_rv32_run_dense(const mcu_dense_rv32_t *p, const mcu_context_t *context,
                                   mcu_rv32_dense_t *run)
{
    const mcu_window_t *window = &p->window;
    const int32_t end_row = mcu_end_row(window, context), depth = window->input_channels;

    for (int32_t row = context->first_row; row < end_row; row++) {
        const int8_t *line = mcu_input(context, p->input);
        int8_t *output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);

        line += mcu_input_row(window, mcu_row_span(window, row), 0);
        for (int32_t column = 0; column < window->x.output; column++) {
            const int8_t *input = line + column * window->x.stride * depth;
            run(&p->filters, input, input + depth, output + column * window->output_channels);
        }
    }
}

MCU_INLINE mcu_status_t mcu_dense_rv32(const mcu_dense_rv32_t *p, mcu_context_t *context,
                                       mcu_rv32_dense_t *run)
{
    mcu_rv32_run_dense(p, context, run);
    return MCU_STATUS_OK;
}

#endif
