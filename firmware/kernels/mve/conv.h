/* Int8 convolution over any window with Helium. */
#ifndef MCU_MVE_CONV_H
#define MCU_MVE_CONV_H

#include "require.h"

#include "../dsp/lines.h"

/* Makes one output row. `work` starts with the list of lines; conv.inc describes the rest. */
typedef void mcu_mve_conv_row_t(const int8_t *input, int8_t *output, const uint32_t *packed,
                                int32_t *work);

MCU_HELPER void mcu_mve_conv_rows(const mcu_conv_mve_t *p, const mcu_context_t *context,
                                  mcu_mve_conv_row_t *make_row)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    int32_t *work = mcu_output(context, p->work);
    const int32_t end_row = mcu_end_row(window, context);

    for (int32_t row = context->first_row; row < end_row; row++) {
        mcu_list_lines(work, window, row);
        make_row(input, output + mcu_output_row(window, row), p->packed, work);
    }
}

MCU_INLINE mcu_status_t mcu_conv_mve(const mcu_conv_mve_t *p, mcu_context_t *context,
                                     mcu_mve_conv_row_t *make_row)
{
    mcu_mve_conv_rows(p, context, make_row);
    return MCU_STATUS_OK;
}

#endif
