/* Int8 depthwise convolution with Helium, 16 channels at a time.
 *
 * A row is cut into segments of pixels whose windows meet the padding alike: one for each pixel
 * at the ends, and one for all between. A list of taps serves a whole segment. */
#ifndef MCU_MVE_DEPTHWISE_H
#define MCU_MVE_DEPTHWISE_H

#include "require.h"

#include "../dsp/lines.h"

/* Where a tap reads for the first channel of a segment's first pixel. */
typedef struct {
    const int8_t *start;
    int32_t moves; /* 1 in the input, and 0 for padding, which always reads the same vector */
} mcu_mve_tap_t;

/* Makes a segment of `length` outputs. */
typedef void mcu_mve_depthwise_segment_t(const mcu_mve_tap_t *taps, int8_t *output,
                                         const uint32_t *packed, int32_t length);

/* Lists the taps of the window that starts at column `origin`, down it and then across. */
MCU_HELPER void mcu_mve_list_taps(mcu_mve_tap_t *restrict taps, const mcu_depthwise_mve_t *p,
                                  const int8_t *input, const int32_t *lines, int32_t origin)
{
    const mcu_axis_t *x = &p->window.x;
    const mcu_mve_tap_t padding = {p->zero_points, 0};

    for (int32_t left = x->taps; left > 0; left--, origin += x->dilation) {
        const int32_t *line = lines;
        if (origin < 0 || origin >= x->input) {
            do {
                *taps++ = padding;
            } while (*++line != MCU_LINE_END);
            continue;
        }
        const int8_t *column = input + origin * p->window.input_channels;
        do {
            *taps++ = *line == MCU_LINE_PADDING ? padding : (mcu_mve_tap_t){column + *line, 1};
        } while (*++line != MCU_LINE_END);
    }
}

MCU_HELPER void mcu_mve_depthwise_rows(const mcu_depthwise_mve_t *p, const mcu_context_t *context,
                                       mcu_mve_depthwise_segment_t *make_segment)
{
    const mcu_window_t *window = &p->window;
    const mcu_axis_t *x = &window->x;
    const int8_t *input = mcu_input(context, p->input);
    int32_t *lines = mcu_output(context, p->lines);
    mcu_mve_tap_t *taps = mcu_output(context, p->taps);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        int8_t *output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);
        mcu_list_lines(lines, window, row);

        for (int32_t column = 0; column < x->output;) {
            const int32_t pixels = column == p->first_inner ? p->inner_pixels : 1;
            const int32_t length = pixels * window->output_channels;
            mcu_mve_list_taps(taps, p, input, lines, column * x->stride - x->padding);
            make_segment(taps, output, p->packed, length);
            output += length;
            column += pixels;
        }
    }
}

MCU_INLINE mcu_status_t mcu_depthwise_mve(const mcu_depthwise_mve_t *p, mcu_context_t *context,
                                          mcu_mve_depthwise_segment_t *make_segment)
{
    mcu_mve_depthwise_rows(p, context, make_segment);
    return MCU_STATUS_OK;
}

#endif
