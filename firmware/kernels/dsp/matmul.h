/* Products of two integer matrices, neither of which is packed. */
#ifndef MCU_DSP_MATMUL_H
#define MCU_DSP_MATMUL_H

#include "../matrix_product.h"

typedef void mcu_matmul_row_t(const uint8_t *input, const uint8_t *weights, uint8_t *output);

MCU_HELPER void mcu_matmul_rows(const mcu_matmul_layer_t *p, const mcu_context_t *context,
                                mcu_matmul_row_t *make_row)
{
    const uint8_t *input = mcu_input(context, p->input), *weights = mcu_input(context, p->weights);
    uint8_t *output = mcu_output(context, p->output);

    for (int32_t row = context->first_row; row < mcu_end_row(&p->window, context); row++) {
        const mcu_product_row_t at = mcu_product_row(&p->window, p->weights_per_image, row);
        const int32_t bytes = p->element_bytes;
        make_row(input + at.input * bytes, weights + at.weights * bytes,
                 output + at.output * bytes);
    }
}

MCU_INLINE mcu_status_t mcu_matmul32_dsp(const mcu_matmul32_dsp_t *p, mcu_context_t *context,
                                         mcu_matmul_row_t *make_row)
{
    mcu_matmul_rows(&p->layer, context, make_row);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_matmul64_dsp(const mcu_matmul64_dsp_t *p, mcu_context_t *context,
                                         mcu_matmul_row_t *make_row)
{
    mcu_matmul_rows(&p->layer, context, make_row);
    return MCU_STATUS_OK;
}

#endif
