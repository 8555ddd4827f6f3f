/* Int8 dense layers and 1x1 convolutions with Helium. */
#ifndef MCU_MVE_POINTWISE_H
#define MCU_MVE_POINTWISE_H

#include "../window.h"
#include "require.h"

/* Makes one output row from one input row. */
typedef void mcu_mve_pointwise_row_t(const int8_t *input, int8_t *output, const uint32_t *packed);

MCU_HELPER void mcu_mve_pointwise_rows(const mcu_pointwise_mve_t *p, const mcu_context_t *context,
                                       mcu_mve_pointwise_row_t *make_row)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        make_row(input + mcu_input_row(window, mcu_row_span(window, row), 0),
                 output + mcu_output_row(window, row), p->packed);
    }
}

MCU_INLINE mcu_status_t mcu_pointwise_mve(const mcu_pointwise_mve_t *p, mcu_context_t *context,
                                          mcu_mve_pointwise_row_t *make_row)
{
    mcu_mve_pointwise_rows(p, context, make_row);
    return MCU_STATUS_OK;
}

#endif
