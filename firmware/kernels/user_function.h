/* Calls a function that the user supplies, for a custom operator or an external layer. */
#ifndef MCU_USER_FUNCTION_H
#define MCU_USER_FUNCTION_H

#include "user_status.h"

typedef int mcu_user_function_t(const void *const inputs[], void *const outputs[], void *scratch,
                                const void *parameters);

MCU_INLINE mcu_status_t mcu_call_user(const mcu_call_user_t *p, mcu_context_t *context,
                                      mcu_user_function_t *function)
{
    uint8_t *scratch = mcu_output(context, p->scratch);
    const void **inputs = (void *)(scratch + p->own_bytes);
    void **outputs = (void *)(inputs + p->input_count);

    for (int32_t i = 0; i < p->input_count; i++) {
        inputs[i] = mcu_input(context, p->inputs[i]);
    }
    for (int32_t i = 0; i < p->output_count; i++) {
        outputs[i] = mcu_output(context, p->outputs[i]);
    }
    return mcu_user_status(function(inputs, outputs, p->own_bytes > 0 ? scratch : NULL,
                                    mcu_input(context, p->parameters)));
}

#endif
