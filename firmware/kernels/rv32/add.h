/* Int8 ADD and SUB of operands of one size, for RV32IM. */
#ifndef MCU_RV32_ADD_H
#define MCU_RV32_ADD_H

#include "../portable/add.h"

typedef void mcu_rv32_add_t(const mcu_add_formula_t *formula, const int8_t *left,
                            const int8_t *right, int8_t *output, int32_t size);

MCU_INLINE mcu_status_t mcu_add_rv32(const mcu_add_rv32_t *p, mcu_context_t *context,
                                     bool subtracts, mcu_rv32_add_t *run)
{
    const mcu_add_portable_t *add = &p->portable;

    if (!p->has_formula) {
        return mcu_add_portable(add, context, subtracts);
    }
    run(&p->formula, mcu_input(context, add->left), mcu_input(context, add->right),
        mcu_output(context, add->output), add->size);
    return MCU_STATUS_OK;
}

#endif
