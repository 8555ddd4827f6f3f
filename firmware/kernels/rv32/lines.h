/* The input lines of one output row, so that assembly knows nothing of line buffers. */
#ifndef MCU_RV32_LINES_H
#define MCU_RV32_LINES_H

#include "../window.h"

/* Lists those that are not padding, and returns the end of the list. */
MCU_INLINE const int8_t **mcu_rv32_list_lines(const mcu_window_t *window, const int8_t *input,
                                              mcu_span_t rows, const int8_t **lines)
{
    for (int32_t tap = rows.first; tap < rows.end; tap++) {
        *lines++ = input + mcu_input_row(window, rows, tap);
    }
    return lines;
}

#endif
