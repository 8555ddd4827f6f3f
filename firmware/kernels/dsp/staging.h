/* Copies constants that a call reads many times to RAM, which has no wait states. */
#ifndef MCU_DSP_STAGING_H
#define MCU_DSP_STAGING_H

#include "../../runtime/interpreter.h"

/* Returns where to read them: in RAM if the plan has room there, and otherwise in flash. */
MCU_HELPER const uint32_t *mcu_stage(const mcu_staged_table_t *table, const mcu_context_t *context)
{
    const uint32_t *from = table->packed;
    const uint32_t words = (uint32_t)table->copied_words;
    if (words == 0) {
        return from;
    }
    uint32_t *const copy = mcu_output(context, table->copy), *to = copy;

    /* Loads in a row pipeline. */
    for (const uint32_t *const end = from + words / 6 * 6; from != end; from += 6, to += 6) {
        const uint32_t a = from[0], b = from[1], c = from[2], d = from[3], e = from[4], f = from[5];
        to[0] = a;
        to[1] = b;
        to[2] = c;
        to[3] = d;
        to[4] = e;
        to[5] = f;
    }
    while (to != copy + words) {
        *to++ = *from++;
    }
    return copy;
}

#endif
