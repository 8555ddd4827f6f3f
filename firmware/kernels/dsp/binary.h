/* Quantised sums and products. The assembly knows the shapes and scales, and does all the work. */
#ifndef MCU_DSP_BINARY_H
#define MCU_DSP_BINARY_H

#include "../element.h"

typedef void mcu_binary_loop_t(const void *left, const void *right, void *output);

MCU_HELPER mcu_status_t mcu_run_binary_loop(const mcu_binary_operands_t *operands,
                                            const mcu_context_t *context, mcu_binary_loop_t *loop)
{
    loop(mcu_input(context, operands->left), mcu_input(context, operands->right),
         mcu_output(context, operands->output));
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_add_dsp(const mcu_add_dsp_t *p, mcu_context_t *context,
                                    mcu_binary_loop_t *loop)
{
    return mcu_run_binary_loop(&p->arrays, context, loop);
}

MCU_INLINE mcu_status_t mcu_mul_dsp(const mcu_mul_dsp_t *p, mcu_context_t *context,
                                    mcu_binary_loop_t *loop)
{
    return mcu_run_binary_loop(&p->arrays, context, loop);
}

MCU_INLINE mcu_status_t mcu_byte_add_dsp(const mcu_byte_add_dsp_t *p, mcu_context_t *context,
                                         mcu_binary_loop_t *loop)
{
    return mcu_run_binary_loop(&p->arrays, context, loop);
}

MCU_INLINE mcu_status_t mcu_byte_mul_dsp(const mcu_byte_mul_dsp_t *p, mcu_context_t *context,
                                         mcu_binary_loop_t *loop)
{
    return mcu_run_binary_loop(&p->arrays, context, loop);
}

MCU_INLINE mcu_status_t mcu_prelu_dsp(const mcu_prelu_dsp_t *p, mcu_context_t *context,
                                      mcu_binary_loop_t *loop)
{
    return mcu_run_binary_loop(&p->arrays, context, loop);
}

#endif
