/* Loop control for a stream: a pipeline of steps, each of which computes a few rows at a time. */
#ifndef MCU_STREAM_H
#define MCU_STREAM_H

#include "interpreter.h"

/* Sets the rows that the stage computes in this tick, or skips the stage if there are none. */
MCU_INLINE mcu_status_t mcu_begin_stage(const mcu_begin_stage_t *p, mcu_context_t *context)
{
    const int32_t since = context->tick - p->phase, call = since / p->period;

    if (since < 0 || call * p->period != since || call >= p->calls) {
        context->next_step += p->skip;
    } else {
        context->first_row = call * p->count;
        context->end_row = context->first_row + p->count;
    }
    return MCU_STATUS_OK;
}

/* Points a space at the current row of a buffer, for a kernel that takes no range of rows. */
MCU_INLINE mcu_status_t mcu_set_row_base(const mcu_set_row_base_t *p, mcu_context_t *context)
{
    uint8_t *buffer = mcu_output(context, p->buffer);

    context->base[p->space] = buffer + (p->start + context->first_row * p->stride) % p->bytes;
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_next_tick(const mcu_next_tick_t *p, mcu_context_t *context)
{
    if (++context->tick < p->ticks) {
        context->next_step -= p->back;
    } else {
        context->tick = 0;
        context->first_row = 0;
        context->end_row = INT32_MAX;
    }
    return MCU_STATUS_OK;
}

#endif
