/* Walks a window over the rows of NHWC images, whole or in line buffers. Indices count elements. */
#ifndef MCU_WINDOW_H
#define MCU_WINDOW_H

#include "element.h"

/* The taps along one axis that are not padding. Tap k is input origin + k * dilation.
 * Where all are padding, `first` may be beyond `end`. */
typedef struct {
    int32_t origin;
    int32_t first;
    int32_t end;
} mcu_span_t;

MCU_INLINE mcu_span_t mcu_span(const mcu_axis_t *axis, int32_t output)
{
    mcu_span_t span = {output * axis->stride - axis->padding, 0, axis->taps};
    if (span.origin < 0) {
        span.first = (axis->dilation - 1 - span.origin) / axis->dilation;
    }
    if (span.origin + (axis->taps - 1) * axis->dilation >= axis->input) {
        span.end = (axis->input - span.origin + axis->dilation - 1) / axis->dilation;
    }
    return span;
}

/* The same for an output row, with both rows numbered through the whole batch. */
MCU_INLINE mcu_span_t mcu_row_span(const mcu_window_t *window, int32_t row)
{
    mcu_span_t span = mcu_span(&window->y, row % window->y.output);
    span.origin += row / window->y.output * window->y.input;
    return span;
}

MCU_INLINE int32_t mcu_end_row(const mcu_window_t *window, const mcu_context_t *context)
{
    return mcu_min(context->end_row, window->batches * window->y.output);
}

/* Where the input row under a vertical tap starts. */
MCU_INLINE int32_t mcu_input_row(const mcu_window_t *window, mcu_span_t rows, int32_t tap)
{
    const int32_t row = rows.origin + tap * window->y.dilation;
    return row % window->input_rows_held * window->x.input * window->input_channels;
}

/* Where, in its row, the input pixel under a horizontal tap starts. */
MCU_INLINE int32_t mcu_input_column(const mcu_window_t *window, mcu_span_t columns, int32_t tap)
{
    return (columns.origin + tap * window->x.dilation) * window->input_channels;
}

MCU_INLINE int32_t mcu_output_row(const mcu_window_t *window, int32_t row)
{
    return row % window->output_rows_held * window->x.output * window->output_channels;
}

/* One output pixel: where it goes, and the taps that feed it. */
typedef struct {
    int32_t row;
    int32_t column;
    int32_t output;
    mcu_span_t rows;
    mcu_span_t columns;
} mcu_pixel_t;

/* The position before the first pixel of this call. */
MCU_INLINE mcu_pixel_t mcu_pixels(const mcu_context_t *context)
{
    const mcu_pixel_t start = {context->first_row, -1, 0, {0, 0, 0}, {0, 0, 0}};
    return start;
}

/* Moves on one pixel, and returns false when this call has none left. */
MCU_HELPER bool mcu_next_pixel(mcu_pixel_t *pixel, const mcu_window_t *window,
                               const mcu_context_t *context)
{
    if (++pixel->column == window->x.output) {
        pixel->column = 0;
        pixel->row++;
    }
    if (pixel->column > 0) {
        pixel->output += window->output_channels;
    } else if (pixel->row < mcu_end_row(window, context)) {
        pixel->rows = mcu_row_span(window, pixel->row);
        pixel->output = mcu_output_row(window, pixel->row);
    } else {
        return false;
    }
    pixel->columns = mcu_span(&window->x, pixel->column);
    return true;
}

MCU_INLINE int32_t mcu_tap_count(const mcu_pixel_t *at)
{
    return (at->rows.end - at->rows.first) * (at->columns.end - at->columns.first);
}

/* One tap of a pixel's window, and where its input row and its input pixel start. */
typedef struct {
    int32_t y;
    int32_t x;
    int32_t row;
    int32_t input;
} mcu_tap_t;

/* The position before a pixel's first tap. */
MCU_INLINE mcu_tap_t mcu_taps(const mcu_pixel_t *pixel)
{
    const mcu_tap_t start = {pixel->rows.first - 1, pixel->columns.end, 0, 0};
    return start;
}

/* Moves on to the next tap that is not padding, and returns false when there is none. */
MCU_INLINE bool mcu_next_tap(mcu_tap_t *tap, const mcu_window_t *window, const mcu_pixel_t *pixel)
{
    if (++tap->x >= pixel->columns.end) {
        tap->x = pixel->columns.first;
        if (++tap->y >= pixel->rows.end || tap->x >= pixel->columns.end) {
            return false;
        }
        tap->row = mcu_input_row(window, pixel->rows, tap->y);
    }
    tap->input = tap->row + mcu_input_column(window, pixel->columns, tap->x);
    return true;
}

#endif
