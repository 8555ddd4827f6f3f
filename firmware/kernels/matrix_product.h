/* Finds the operands of one row of a 1x1 convolution with no stride or padding. */
#ifndef MCU_MATRIX_PRODUCT_H
#define MCU_MATRIX_PRODUCT_H

#include "window.h"

/* Where each starts, in elements. */
typedef struct {
    int32_t input, weights, output;
} mcu_product_row_t;

MCU_INLINE mcu_product_row_t mcu_product_row(const mcu_window_t *window, bool weights_per_image,
                                             int32_t row)
{
    const int32_t set = weights_per_image ? row / window->y.output : 0;
    const mcu_product_row_t found = {mcu_input_row(window, mcu_row_span(window, row), 0),
                                     set * window->output_channels * window->input_channels,
                                     mcu_output_row(window, row)};
    return found;
}

#endif
