/* Int8 ADD and SUB of operands of one size, for any Cortex-M. */
#ifndef MCU_THUMB1_ADD_H
#define MCU_THUMB1_ADD_H

#include "../../runtime/interpreter.h"

typedef void mcu_add_loop_t(const int8_t *left, const int8_t *right, int8_t *output, int32_t size);

MCU_INLINE mcu_status_t mcu_add_thumb1(const mcu_add_thumb1_t *p, mcu_context_t *context,
                                       mcu_add_loop_t *run)
{
    run(mcu_input(context, p->left), mcu_input(context, p->right), mcu_output(context, p->output),
        p->size);
    return MCU_STATUS_OK;
}

#endif
