#ifndef MCU_TOP_K_H
#define MCU_TOP_K_H

#include "ranking.h"

MCU_INLINE mcu_status_t mcu_top_k(const mcu_top_k_t *p, mcu_context_t *context, mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *values = mcu_output(context, p->values);
    int32_t *indices = mcu_output(context, p->indices);

    for (int32_t row = 0, first = 0, at = 0; row < p->rows; row++, first += p->size) {
        for (int32_t n = 0, best = -1; n < p->count; n++, at++) {
            best = mcu_next_best(input, first, 1, p->size, best, type);
            indices[at] = best;
            if (type == MCU_DTYPE_FLOAT32) {
                ((float *)values)[at] = ((const float *)input)[first + best];
            } else {
                mcu_store_int64(values, at, type, mcu_load_int64(input, first + best, type));
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
