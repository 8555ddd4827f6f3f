/* The gradient of operators that only copy, broadcast or sum elements. */
#ifndef MCU_GRADIENT_SPREAD_H
#define MCU_GRADIENT_SPREAD_H

#include "../walk.h"

MCU_INLINE mcu_status_t mcu_spread(const mcu_spread_t *p, mcu_context_t *context)
{
    const float *gradient = mcu_input(context, p->gradient);
    float *total = mcu_output(context, p->total);
    const float factor = p->factor;

    for (int32_t run = 0; run < p->walk.runs; run++) {
        const mcu_run_t from = mcu_walk_run(&p->walk, 0, run), to = mcu_walk_run(&p->walk, 1, run);

        for (int32_t i = 0; i < p->walk.length; i++) {
            total[p->total_start + mcu_at(to, i)] += factor * gradient[mcu_at(from, i)];
        }
    }
    return MCU_STATUS_OK;
}

#endif
