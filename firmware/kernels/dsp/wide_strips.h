/* Int16 depthwise convolution, a row at a time. */
#ifndef MCU_DSP_WIDE_STRIPS_H
#define MCU_DSP_WIDE_STRIPS_H

#include "lines.h"

typedef void mcu_wide_strip_row_t(const int16_t *input, int16_t *output, const uint32_t *packed,
                                  const int32_t *lines);

MCU_HELPER void mcu_wide_strip_rows(const mcu_wide_layer_t *p, const mcu_context_t *context,
                                    mcu_wide_strip_row_t *make_row)
{
    const int16_t *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output);
    int32_t *lines = mcu_output(context, p->lines);

    for (int32_t row = context->first_row; row < mcu_end_row(&p->window, context); row++) {
        mcu_list_lines(lines, &p->window, row);
        make_row(input, output + mcu_output_row(&p->window, row), p->packed, lines);
    }
}

MCU_INLINE mcu_status_t mcu_wide_strips32_dsp(const mcu_wide_strips32_dsp_t *p,
                                              mcu_context_t *context,
                                              mcu_wide_strip_row_t *make_row)
{
    mcu_wide_strip_rows(&p->layer, context, make_row);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_wide_strips64_dsp(const mcu_wide_strips64_dsp_t *p,
                                              mcu_context_t *context,
                                              mcu_wide_strip_row_t *make_row)
{
    mcu_wide_strip_rows(&p->layer, context, make_row);
    return MCU_STATUS_OK;
}

#endif
