/* Chooses between two tensors by a third. The output may replace one that is not repeated. */
#ifndef MCU_BINARY_SELECT_H
#define MCU_BINARY_SELECT_H

#include "pair.h"

MCU_INLINE mcu_status_t mcu_select(const mcu_select_t *p, mcu_context_t *context, mcu_dtype_t type)
{
    const uint8_t *condition = mcu_input(context, p->condition);
    const void *if_true = mcu_input(context, p->if_true);
    const void *if_false = mcu_input(context, p->if_false);
    void *output = mcu_output(context, p->output);

    for (int32_t run = 0, to = 0; run < p->walk.runs; run++) {
        const mcu_run_t tests = mcu_walk_run(&p->walk, 0, run);
        const mcu_run_t trues = mcu_walk_run(&p->walk, 1, run);
        const mcu_run_t falses = mcu_walk_run(&p->walk, 2, run);
        for (int32_t i = 0; i < p->walk.length; i++, to++) {
            const bool holds = condition[mcu_at(tests, i)] != 0;
            const void *chosen = holds ? if_true : if_false;
            const int32_t from = holds ? mcu_at(trues, i) : mcu_at(falses, i);
            if (type == MCU_DTYPE_FLOAT32) {
                ((float *)output)[to] = ((const float *)chosen)[from];
            } else {
                mcu_store_int64(output, to, type, mcu_load_int64(chosen, from, type));
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
