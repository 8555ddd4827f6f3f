/* Moves bytes between two places that start on a word, and that may overlap. */
#ifndef MCU_SLIDE_H
#define MCU_SLIDE_H

#include "../runtime/interpreter.h"

enum {
    MCU_SLIDE_BLOCK = 4 * sizeof(mcu_any_word_t)
};

/* All loads come first, so the two blocks may overlap too. */
MCU_INLINE void mcu_slide_block(void *to, const void *from)
{
    const mcu_any_word_t *source = from;
    mcu_any_word_t *target = to;
    const mcu_any_word_t first = source[0], second = source[1], third = source[2], last = source[3];

    target[0] = first;
    target[1] = second;
    target[2] = third;
    target[3] = last;
}

MCU_INLINE mcu_status_t mcu_slide(const mcu_slide_t *p, mcu_context_t *context)
{
    const uint8_t *from = mcu_input(context, p->input);
    uint8_t *to = mcu_output(context, p->output);
    const uint8_t *const start = from, *const end = from + p->bytes;
    const uint8_t *const blocks_end = end - (size_t)p->bytes % MCU_SLIDE_BLOCK;

    if (to < from) {
        for (; from != blocks_end; from += MCU_SLIDE_BLOCK, to += MCU_SLIDE_BLOCK) {
            mcu_slide_block(to, from);
        }
        while (from != end) {
            *to++ = *from++;
        }
    } else if (to > from) {
        for (from = end, to += p->bytes; from != blocks_end;) {
            *--to = *--from;
        }
        while (from != start) {
            from -= MCU_SLIDE_BLOCK;
            to -= MCU_SLIDE_BLOCK;
            mcu_slide_block(to, from);
        }
    }
    return MCU_STATUS_OK;
}

#endif
