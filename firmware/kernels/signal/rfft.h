#ifndef MCU_SIGNAL_RFFT_H
#define MCU_SIGNAL_RFFT_H

#include "transform.h"

MCU_INLINE mcu_status_t mcu_signal_rfft(const mcu_signal_rfft_t *p, mcu_context_t *context,
                                        mcu_dtype_t type)
{
    const uint8_t *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);

    for (int32_t row = 0; row < p->rows;
         row++, input += p->input_bytes, output += p->output_bytes) {
        mcu_signal_transform(&p->fft, context, input, p->size, output, type);
    }
    return MCU_STATUS_OK;
}

#endif
