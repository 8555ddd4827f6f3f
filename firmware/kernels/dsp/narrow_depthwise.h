/* Int8 depthwise convolution a pixel at a time, for rows too short to share inputs or weights. */
#ifndef MCU_DSP_NARROW_DEPTHWISE_H
#define MCU_DSP_NARROW_DEPTHWISE_H

#include "lines.h"

/* Makes every channel of one pixel. `taps` is like a list of lines, with an entry for each tap. */
typedef void mcu_depthwise_pixel_t(const int8_t *input, int8_t *output, const uint32_t *stream,
                                   const int32_t *taps);

MCU_INLINE void mcu_list_taps(int32_t *restrict taps, const int32_t *lines,
                              const mcu_window_t *window, int32_t column)
{
    const mcu_span_t columns = mcu_span(&window->x, column);

    for (; *lines != MCU_LINE_END; lines++) {
        for (int32_t tap = 0; tap < window->x.taps; tap++) {
            const bool is_input =
                *lines != MCU_LINE_PADDING && tap >= columns.first && tap < columns.end;
            *taps++ = is_input ? *lines + mcu_input_column(window, columns, tap) : MCU_LINE_PADDING;
        }
    }
    *taps = MCU_LINE_END;
}

MCU_HELPER void mcu_depthwise_pixels(const mcu_narrow_depthwise_dsp_t *p,
                                     const mcu_context_t *context,
                                     mcu_depthwise_pixel_t *make_pixel)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    int32_t *lines = mcu_output(context, p->lines);
    int32_t *taps = mcu_output(context, p->taps);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        int8_t *pixel = output + mcu_output_row(window, row);
        mcu_list_lines(lines, window, row);
        for (int32_t column = 0; column < window->x.output; column++) {
            mcu_list_taps(taps, lines, window, column);
            make_pixel(input, pixel, p->stream, taps);
            pixel += window->output_channels;
        }
    }
}

MCU_INLINE mcu_status_t mcu_narrow_depthwise_dsp(const mcu_narrow_depthwise_dsp_t *p,
                                                 mcu_context_t *context,
                                                 mcu_depthwise_pixel_t *make_pixel)
{
    mcu_depthwise_pixels(p, context, make_pixel);
    return MCU_STATUS_OK;
}

#endif
