/* Int8 dense layers, and 1x1 convolutions of very few pixels, a pixel at a time. */
#ifndef MCU_DSP_DENSE_H
#define MCU_DSP_DENSE_H

#include "../window.h"

/* Makes every channel of one pixel. */
typedef void mcu_dense_pixel_t(const int8_t *input, int8_t *output, const uint32_t *packed);

MCU_HELPER void mcu_dense_pixels(const mcu_dense_dsp_t *p, const mcu_context_t *context,
                                 mcu_dense_pixel_t *make_pixel)
{
    const mcu_window_t *window = &p->window;
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        const int8_t *input = mcu_input(context, p->input);
        int8_t *output = mcu_output(context, p->output);
        input += mcu_input_row(window, mcu_row_span(window, row), 0);
        output += mcu_output_row(window, row);

        for (int32_t column = 0; column < window->x.output; column++) {
            make_pixel(input + column * window->x.stride * window->input_channels,
                       output + column * window->output_channels, p->packed);
        }
    }
}

MCU_INLINE mcu_status_t mcu_dense_dsp(const mcu_dense_dsp_t *p, mcu_context_t *context,
                                      mcu_dense_pixel_t *make_pixel)
{
    mcu_dense_pixels(p, context, make_pixel);
    return MCU_STATUS_OK;
}

#endif
