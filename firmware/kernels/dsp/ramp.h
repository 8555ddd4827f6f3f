/* Rectifiers and changes of scale. The assembly knows the count and the scales. */
#ifndef MCU_DSP_RAMP_H
#define MCU_DSP_RAMP_H

#include "../element.h"

typedef void mcu_ramp_loop_t(const void *input, void *output);

MCU_INLINE mcu_status_t mcu_ramp_dsp(const mcu_ramp_dsp_t *p, mcu_context_t *context,
                                     mcu_ramp_loop_t *loop)
{
    loop(mcu_input(context, p->input), mcu_output(context, p->output));
    return MCU_STATUS_OK;
}

#endif
