/* Moves a sliding window on: drops its oldest bytes, and appends new ones. */
#ifndef MCU_HISTORY_H
#define MCU_HISTORY_H

#include "move.h"

enum {
    MCU_HISTORY_BLOCK = 4 * sizeof(mcu_any_word_t)
};

/* Copies upwards from the first byte, so `to` may lie below `from` and overlap it. */
MCU_HELPER void mcu_move_down(uint8_t *to, const uint8_t *from, int32_t bytes)
{
    const uint8_t *const end = from + bytes;
    const uintptr_t addresses = (uintptr_t)to | (uintptr_t)from;

    if (addresses % 4 == 0) {
        for (; end - from >= MCU_HISTORY_BLOCK;
             from += MCU_HISTORY_BLOCK, to += MCU_HISTORY_BLOCK) {
            mcu_move(to, 0, from, 0, MCU_HISTORY_BLOCK);
        }
    } else if (addresses % 2 == 0) {
        for (; end - from >= 8; from += 8, to += 8) {
            (void)mcu_move_units(to, from, 8, 2);
        }
    }
    while (from != end) {
        *to++ = *from++;
    }
}

MCU_INLINE mcu_status_t mcu_shift_in(const mcu_shift_in_t *p, mcu_context_t *context)
{
    uint8_t *history = mcu_output(context, p->history);

    mcu_move_down(history, history + p->new_bytes, p->kept_bytes);
    mcu_move_down(history + p->kept_bytes, mcu_input(context, p->input), p->new_bytes);
    return MCU_STATUS_OK;
}

#endif
