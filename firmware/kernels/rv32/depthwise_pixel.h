/* Int8 depthwise convolution for RV32IM, of any window, one pixel at a time. */
#ifndef MCU_RV32_DEPTHWISE_PIXEL_H
#define MCU_RV32_DEPTHWISE_PIXEL_H

#include "../window.h"

typedef void mcu_rv32_taps_t(const mcu_filters_t *filters, const int8_t **taps,
                             const int8_t **taps_end, int8_t *output);

MCU_HELPER void mcu_rv32_run_taps(const mcu_depthwise_pixel_rv32_t *p, const mcu_context_t *context,
                                  mcu_rv32_taps_t *run)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    const int8_t **taps = mcu_output(context, p->taps);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        const int8_t **next = taps;
        for (int32_t y = 0; y < window->y.taps; y++) {
            const bool is_input = y >= at.rows.first && y < at.rows.end;
            const int8_t *line = input + (is_input ? mcu_input_row(window, at.rows, y) : 0);
            for (int32_t x = 0; x < window->x.taps; x++) {
                const bool is_inside = is_input && x >= at.columns.first && x < at.columns.end;
                *next++ = is_inside ? line + mcu_input_column(window, at.columns, x) : p->padding;
            }
        }
        run(&p->filters, taps, next, output + at.output);
    }
}

MCU_INLINE mcu_status_t mcu_depthwise_pixel_rv32(const mcu_depthwise_pixel_rv32_t *p,
                                                 mcu_context_t *context, mcu_rv32_taps_t *run)
{
    mcu_rv32_run_taps(p, context, run);
    return MCU_STATUS_OK;
}

#endif
