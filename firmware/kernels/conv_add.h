/* A convolution whose result is added to another tensor at once. */
#ifndef MCU_CONV_ADD_H
#define MCU_CONV_ADD_H

#include "binary/operands.h"
#include "conv.h"

MCU_INLINE mcu_status_t mcu_conv_add(const mcu_conv_add_t *p, mcu_context_t *context,
                                     mcu_dtype_t type, mcu_dtype_t weight_type)
{
    const mcu_window_t *window = &p->window;
    const mcu_addition_t *addition = &p->addition;
    const void *input = mcu_input(context, p->input);
    const void *weights = mcu_input(context, p->weights);
    const int32_t *bias = mcu_input(context, p->bias);
    const void *addend = mcu_input(context, p->addend);
    void *output = mcu_output(context, p->output);

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        const int32_t pixel = at.row % p->addend_rows_held * window->x.output + at.column;
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            const mcu_filter_t filter =
                mcu_filter(window, p->groups, p->weights_per_image, at.row, channel);
            const int32_t weight_zero =
                p->weight_zero_points != NULL ? p->weight_zero_points[channel] : 0;
            const int32_t products = mcu_window_sum(window, &at, filter, input, p->input_zero_point,
                                                    type, weights, weight_zero, weight_type);
            const int32_t sum = mcu_wrapping_add(products, bias != NULL ? bias[channel] : 0);
            const int32_t result = mcu_requantize(sum, &p->requantization, channel);
            const int32_t fine =
                mcu_wrapping_add(mcu_load_term(&result, 0, MCU_DTYPE_INT32, addition->result_term),
                                 mcu_load_term(addend, pixel * window->output_channels + channel,
                                               type, addition->addend_term));
            mcu_store_steps(output, at.output + channel, type, mcu_rescale(fine, addition->scale),
                            addition->zero_point, addition->range);
        }
    }
    return MCU_STATUS_OK;
}

#endif
