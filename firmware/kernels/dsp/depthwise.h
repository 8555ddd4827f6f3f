/* Int8 depthwise convolution, a row at a time. */
#ifndef MCU_DSP_DEPTHWISE_H
#define MCU_DSP_DEPTHWISE_H

#include "lines.h"

/* Makes one output row from the listed lines of the input. */
typedef void mcu_depthwise_row_t(const int8_t *input, int8_t *output, const uint32_t *packed,
                                 const int32_t *lines);

MCU_HELPER void mcu_depthwise_rows(const mcu_depthwise_dsp_t *p, const mcu_context_t *context,
                                   mcu_depthwise_row_t *make_row)
{
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    int32_t *lines = mcu_output(context, p->lines);
    const int32_t end_row = mcu_end_row(&p->window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        mcu_list_lines(lines, &p->window, row);
        make_row(input, output + mcu_output_row(&p->window, row), p->packed, lines);
    }
}

MCU_INLINE mcu_status_t mcu_depthwise_dsp(const mcu_depthwise_dsp_t *p, mcu_context_t *context,
                                          mcu_depthwise_row_t *make_row)
{
    mcu_depthwise_rows(p, context, make_row);
    return MCU_STATUS_OK;
}

#endif
