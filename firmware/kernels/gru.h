/* Circle's GRU. */
#ifndef MCU_GRU_H
#define MCU_GRU_H

#include "gru_cell.h"

MCU_INLINE mcu_status_t mcu_gru(const mcu_gru_t *p, mcu_context_t *context, mcu_dtype_t weight_type,
                                int32_t features, int32_t units)
{
    const mcu_gru_weights_t weights =
        mcu_gru_weights(&p->cell, context, features, units, weight_type);
    const float *inputs = mcu_input(context, p->input);
    const float *initial = mcu_input(context, p->initial);
    float *outputs = mcu_output(context, p->output);
    float *previous = mcu_output(context, p->previous);

    for (int32_t batch = 0; batch < p->timeline.batches; batch++) {
        const float *hidden = initial + batch * units;

        for (int32_t step = 0; step < p->timeline.steps; step++) {
            const int32_t row = mcu_timeline_row(&p->timeline, step, batch);
            const float *input = inputs + row * features;
            float *output = outputs + (p->keeps_every_step ? row : batch) * units;

            mcu_copy_floats(previous, hidden, units);
            for (int32_t unit = 0; unit < units; unit++) {
                output[unit] = mcu_gru_unit(&weights, unit, input, previous);
            }
            hidden = output;
        }
    }
    return MCU_STATUS_OK;
}

#endif
