/* A strided copy that moves words whatever their alignment. The assembly knows the strides. */
#ifndef MCU_DSP_COPY_H
#define MCU_DSP_COPY_H

#include "../element.h"

typedef void mcu_copy_loops_t(const uint8_t *input, uint8_t *output);

MCU_HELPER mcu_status_t mcu_run_copy_loops(const mcu_copy_dsp_t *p, const mcu_context_t *context,
                                           mcu_copy_loops_t *loops)
{
    const uint8_t *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);

    loops(input + p->input_offset, output + p->output_offset);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_copy_dsp(const mcu_copy_dsp_t *p, mcu_context_t *context,
                                     mcu_copy_loops_t *loops)
{
    return mcu_run_copy_loops(p, context, loops);
}

#endif
