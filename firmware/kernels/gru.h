/* Circle's GRU, in which the reset gate applies after the recurrent product and its bias. */
#ifndef MCU_GRU_H
#define MCU_GRU_H

#include "matrix.h"
#include "recurrent.h"

MCU_INLINE float mcu_gru_unit(const mcu_gru_t *p, const mcu_context_t *context, int32_t unit,
                              const float *input, const float *hidden, mcu_dtype_t weight_type)
{
    float from_input[3], from_hidden[3];

    for (int32_t gate = 0; gate < 3; gate++) {
        const int32_t row = gate * p->units + unit;
        from_input[gate] =
            mcu_float_matrix_row(&p->from_input, context, row, input, p->features, weight_type);
        from_hidden[gate] =
            mcu_float_matrix_row(&p->from_hidden, context, row, hidden, p->units, weight_type);
    }
    const float update = mcu_logistic(from_input[0] + from_hidden[0]);
    const float reset = mcu_logistic(from_input[1] + from_hidden[1]);
    const float candidate = mcu_tanh(from_input[2] + reset * from_hidden[2]);
    return update * hidden[unit] + (1.0f - update) * candidate;
}

MCU_INLINE mcu_status_t mcu_gru(const mcu_gru_t *p, mcu_context_t *context, mcu_dtype_t weight_type)
{
    const float *inputs = mcu_input(context, p->input);
    const float *initial = mcu_input(context, p->initial);
    float *outputs = mcu_output(context, p->output);
    float *previous = mcu_output(context, p->previous);

    for (int32_t batch = 0; batch < p->timeline.batches; batch++) {
        const float *hidden = initial + batch * p->units;

        for (int32_t step = 0; step < p->timeline.steps; step++) {
            const int32_t row = mcu_timeline_row(&p->timeline, step, batch);
            const float *input = inputs + row * p->features;
            float *output = outputs + (p->keeps_every_step ? row : batch) * p->units;

            mcu_copy_floats(previous, hidden, p->units);
            for (int32_t unit = 0; unit < p->units; unit++) {
                output[unit] = mcu_gru_unit(p, context, unit, input, previous, weight_type);
            }
            hidden = output;
        }
    }
    return MCU_STATUS_OK;
}

#endif
