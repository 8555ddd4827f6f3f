/* Lists the input lines under one output row, so that inner loops need not know of line buffers. */
#ifndef MCU_DSP_LINES_H
#define MCU_DSP_LINES_H

#include "../window.h"

/* An entry is where the line starts in the input, or one of these. The assembly knows them. */
enum {
    MCU_LINE_PADDING = -1,
    MCU_LINE_END = -2
};

/* Writes an entry for each vertical tap, and then MCU_LINE_END. */
MCU_HELPER void mcu_list_lines(int32_t *restrict lines, const mcu_window_t *window, int32_t row)
{
    const int32_t height = window->y.input, dilation = window->y.dilation;
    const int32_t held = window->input_rows_held;
    const int32_t length = window->x.input * window->input_channels;
    const int32_t image = row / window->y.output;
    int32_t y = (row - image * window->y.output) * window->y.stride - window->y.padding;

    for (int32_t taps = window->y.taps; taps > 0; taps--, y += dilation) {
        const bool is_input = (uint32_t)y < (uint32_t)height;
        *lines++ = is_input ? (image * height + y) % held * length : MCU_LINE_PADDING;
    }
    *lines = MCU_LINE_END;
}

#endif
