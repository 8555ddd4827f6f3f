/* Joins each row's old samples to its fresh ones, and cuts frames from the start. */
#ifndef MCU_SIGNAL_DELAY_LINE_H
#define MCU_SIGNAL_DELAY_LINE_H

#include "../../runtime/interpreter.h"

/* `to` may be `old` itself. */
MCU_HELPER void mcu_copy_joined(int16_t *to, int32_t count, int32_t start, const int16_t *old,
                                int32_t kept, const int16_t *fresh)
{
    for (int32_t i = 0, at = start; i < count; i++, at++) {
        to[i] = at < kept ? old[at] : fresh[at - kept];
    }
}

MCU_INLINE mcu_status_t mcu_delay_line(const mcu_delay_line_t *p, mcu_context_t *context)
{
    const int16_t *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output), *history = mcu_output(context, p->history);
    int32_t *calls = mcu_output(context, p->calls);
    uint8_t *valid = mcu_output(context, p->valid);

    for (int32_t row = 0; row < p->rows; row++, input += p->fresh, history += p->kept) {
        if (p->repeats_first && *calls == 0) {
            for (int32_t i = 0; i < p->kept; i++) {
                history[i] = i < p->fresh ? input[i] : history[i - p->fresh];
            }
        }
        for (int32_t frame = 0; frame < p->frames; frame++, output += p->size) {
            mcu_copy_joined(output, p->size, frame * p->step, history, p->kept, input);
        }
        mcu_copy_joined(history, p->kept, p->fresh, history, p->kept, input);
    }
    *calls = *calls < p->wait + p->period ? *calls + 1 : p->wait + 1;
    *valid = *calls == p->wait + 1;
    return MCU_STATUS_OK;
}

#endif
