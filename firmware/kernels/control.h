/* Control flow: these change which step runs next. */
#ifndef MCU_CONTROL_H
#define MCU_CONTROL_H

#include "../runtime/interpreter.h"

MCU_INLINE mcu_status_t mcu_jump(const mcu_jump_t *p, mcu_context_t *context)
{
    context->next_step = p->target;
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_jump_unless(const mcu_jump_unless_t *p, mcu_context_t *context)
{
    const uint8_t *condition = mcu_input(context, p->condition);

    if (*condition == 0) {
        context->next_step = p->target;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_count_round(const mcu_count_round_t *p, mcu_context_t *context)
{
    int32_t *rounds = mcu_output(context, p->rounds);

    if (*rounds >= p->limit) {
        return MCU_STATUS_ITERATION_LIMIT;
    }
    ++*rounds;
    return MCU_STATUS_OK;
}

#endif
