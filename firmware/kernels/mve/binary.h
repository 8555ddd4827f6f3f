/* Int8 ADD, SUB and MUL with Helium. */
#ifndef MCU_MVE_BINARY_H
#define MCU_MVE_BINARY_H

#include "../element.h"
#include "require.h"

/* Makes the whole output. */
typedef void mcu_mve_binary_loop_t(const int8_t *left, const int8_t *right, int8_t *output);

MCU_INLINE mcu_status_t mcu_add_mve(const mcu_add_mve_t *p, mcu_context_t *context,
                                    mcu_mve_binary_loop_t *loop)
{
    loop(mcu_input(context, p->left), mcu_input(context, p->right), mcu_output(context, p->output));
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_mul_mve(const mcu_mul_mve_t *p, mcu_context_t *context,
                                    mcu_mve_binary_loop_t *loop)
{
    loop(mcu_input(context, p->left), mcu_input(context, p->right), mcu_output(context, p->output));
    return MCU_STATUS_OK;
}

#endif
