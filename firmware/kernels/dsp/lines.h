/* Lists the input lines under one output row, so that inner loops need not know of line buffers. */
#ifndef MCU_DSP_LINES_H
#define MCU_DSP_LINES_H

#include "../window.h"

#if !defined(__ARM_FEATURE_DSP)
#error "These kernels need the DSP extension. Check -mcpu, or generate the code for another CPU."
#endif

/* An entry is where the line starts in the input, or one of these. The assembly knows them. */
enum {
    MCU_LINE_PADDING = -1,
    MCU_LINE_END = -2
};

/* Writes an entry for each vertical tap, and then MCU_LINE_END. */
MCU_HELPER void mcu_list_lines(int32_t *restrict lines, const mcu_window_t *window, int32_t row)
{
    const mcu_span_t rows = mcu_row_span(window, row);

    for (int32_t tap = 0; tap < window->y.taps; tap++) {
        const bool is_input = tap >= rows.first && tap < rows.end;
        *lines++ = is_input ? mcu_input_row(window, rows, tap) : MCU_LINE_PADDING;
    }
    *lines = MCU_LINE_END;
}

#endif
