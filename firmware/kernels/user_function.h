/* Calls a function that the user supplies, for a custom operator or an external layer. */
#ifndef MCU_USER_FUNCTION_H
#define MCU_USER_FUNCTION_H

#include "../runtime/interpreter.h"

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
    const int status = function(inputs, outputs, p->own_bytes > 0 ? scratch : NULL,
                                mcu_input(context, p->parameters));
    if (status == 0) {
        return MCU_STATUS_OK;
    }
    /* A status is one byte, both under short enums and on the serial line. */
    return (mcu_status_t)(MCU_STATUS_USER_FUNCTION + (status > 0 && status < 128 ? status : 0));
}

#endif
