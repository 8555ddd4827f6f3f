/* A strided copy. */
#ifndef MCU_COPY_H
#define MCU_COPY_H

#include "move.h"
#include "walk.h"

MCU_INLINE void mcu_copy_run(uint8_t *output, mcu_run_t to, const uint8_t *input, mcu_run_t from,
                             int32_t length, int32_t element_bytes)
{
    if (element_bytes < 4 && to.stride == 1 && from.stride == 1) {
        mcu_move_run(output + to.start * element_bytes, input + from.start * element_bytes,
                     length * element_bytes);
        return;
    }
    for (int32_t i = 0; i < length; i++) {
        mcu_move(output, mcu_at(to, i), input, mcu_at(from, i), element_bytes);
    }
}

MCU_INLINE mcu_status_t mcu_copy(const mcu_copy_t *p, mcu_context_t *context, int32_t element_bytes)
{
    const uint8_t *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);
    const mcu_walk_t *walk = &p->walk;

    if (walk->rank == 1) {
        const mcu_run_t from = {p->input_start, walk->table[1]},
                        to = {p->output_start, walk->table[2]};
        mcu_copy_run(output, to, input, from, walk->length, element_bytes);
        return MCU_STATUS_OK;
    }
    /* Finding a run takes divisions, so step from one to the next along the axis outside them. */
    const int32_t axis = walk->rank - 2;
    const int32_t rows = walk->table[axis];
    const int32_t from_step = walk->table[walk->rank + axis];
    const int32_t to_step = walk->table[2 * walk->rank + axis];
    const int32_t length = walk->length;

    for (int32_t run = 0; run < walk->runs; run += rows) {
        mcu_run_t from = mcu_walk_run(walk, 0, run), to = mcu_walk_run(walk, 1, run);
        from.start += p->input_start;
        to.start += p->output_start;
        for (int32_t row = 0; row < rows; row++) {
            mcu_copy_run(output, to, input, from, length, element_bytes);
            from.start += from_step;
            to.start += to_step;
        }
    }
    return MCU_STATUS_OK;
}

#endif
