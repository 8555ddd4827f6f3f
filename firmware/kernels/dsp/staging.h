/* Copies constants that a call reads many times to RAM, which has no wait states. */
#ifndef MCU_DSP_STAGING_H
#define MCU_DSP_STAGING_H

#include "../../runtime/interpreter.h"

/* Returns where to read them: in RAM if the plan has room there, and otherwise in flash. */
MCU_HELPER const uint32_t *mcu_stage(const mcu_staged_table_t *table, const mcu_context_t *context)
{
    const uint32_t *from = table->packed, *const end = from + table->copied_words;
    if (from == end) {
        return from;
    }
    uint32_t *const copy = mcu_output(context, table->copy), *to = copy;

    for (; end - from >= 4; from += 4, to += 4) {
        const uint32_t first = from[0], second = from[1], third = from[2], last = from[3];
        to[0] = first;
        to[1] = second;
        to[2] = third;
        to[3] = last;
    }
    for (int32_t left = 3; left > 0 && from != end; left--) {
        *to++ = *from++;
    }
    return copy;
}

#endif
