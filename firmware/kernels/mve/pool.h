/* Int8 maximum and average pooling with Helium. Padding takes no part in either. */
#ifndef MCU_MVE_POOL_H
#define MCU_MVE_POOL_H

#include "../window.h"
#include "require.h"

/* Adjacent pixels whose windows have the same size. The assembly knows this layout. */
typedef struct {
    const int32_t *lines; /* where each line of the window starts in the input */
    const int32_t *end_of_lines;
    int32_t columns;
    int32_t pixels;
} mcu_mve_pool_segment_t;

/* `input` is offset to the first window's first column. */
typedef void mcu_mve_pool_pixels_t(const int8_t *input, int8_t *output,
                                   const mcu_mve_pool_segment_t *segment);

MCU_HELPER void mcu_mve_pool_rows(const mcu_pool_mve_t *p, const mcu_context_t *context,
                                  mcu_mve_pool_pixels_t *make_pixels)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int32_t *lines = mcu_output(context, p->lines);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        int8_t *output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);
        const mcu_span_t rows = mcu_row_span(window, row);
        int32_t *end_of_lines = lines;
        for (int32_t tap = rows.first; tap < rows.end; tap++) {
            *end_of_lines++ = mcu_input_row(window, rows, tap);
        }

        for (int32_t column = 0; column < window->x.output;) {
            const mcu_span_t columns = mcu_span(&window->x, column);
            const mcu_mve_pool_segment_t segment = {
                .lines = lines,
                .end_of_lines = end_of_lines,
                .columns = columns.end - columns.first,
                .pixels = column == p->first_inner ? p->inner_pixels : 1,
            };
            MCU_ASSERT(end_of_lines > lines && segment.columns > 0);
            make_pixels(input + mcu_input_column(window, columns, columns.first),
                        output + column * window->output_channels, &segment);
            column += segment.pixels;
        }
    }
}

MCU_INLINE mcu_status_t mcu_pool_mve(const mcu_pool_mve_t *p, mcu_context_t *context,
                                     mcu_mve_pool_pixels_t *make_pixels)
{
    mcu_mve_pool_rows(p, context, make_pixels);
    return MCU_STATUS_OK;
}

#endif
