/* The magnitudes of complex values. */
#ifndef MCU_COMPLEX_ABS_H
#define MCU_COMPLEX_ABS_H

#include "elementary.h"

MCU_INLINE mcu_status_t mcu_complex_abs(const mcu_complex_abs_t *p, mcu_context_t *context)
{
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++, input += 2) {
        output[i] = mcu_sqrt(input[0] * input[0] + input[1] * input[1]);
    }
    return MCU_STATUS_OK;
}

#endif
