/* A strided copy. */
#ifndef MCU_COPY_H
#define MCU_COPY_H

#include "walk.h"

MCU_INLINE void mcu_move(void *to, int32_t to_index, const void *from, int32_t from_index,
                         int32_t element_bytes)
{
    uint8_t *target = (uint8_t *)to + to_index * element_bytes;
    const uint8_t *source = (const uint8_t *)from + from_index * element_bytes;

    for (int32_t byte = 0; byte < element_bytes; byte++) {
        target[byte] = source[byte];
    }
}

MCU_INLINE mcu_status_t mcu_copy(const mcu_copy_t *p, mcu_context_t *context, int32_t element_bytes)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const int32_t length = p->walk.length;

    for (int32_t run = 0; run < p->walk.runs; run++) {
        mcu_run_t from = mcu_walk_run(&p->walk, 0, run), to = mcu_walk_run(&p->walk, 1, run);
        from.start += p->input_start;
        to.start += p->output_start;
        for (int32_t i = 0; i < length; i++) {
            mcu_move(output, mcu_at(to, i), input, mcu_at(from, i), element_bytes);
        }
    }
    return MCU_STATUS_OK;
}

#endif
