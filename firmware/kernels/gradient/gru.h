/* The gradients of a GRU, back through time. Each adds to a total, unless that is left out. */
#ifndef MCU_GRADIENT_GRU_H
#define MCU_GRADIENT_GRU_H

#include "../gru_cell.h"
#include "scaled.h"

/* A total from element `start` on, or null if it is left out. */
MCU_INLINE float *mcu_optional_total(const mcu_context_t *context, mcu_ref_t ref, int32_t start)
{
    return ref.space == MCU_SPACE_NONE ? NULL : (float *)mcu_output(context, ref) + start;
}

/* Goes back through one row of a matrix's product with `vector`, given the gradient of its sum. */
MCU_HELPER void mcu_row_gradient(const mcu_float_matrix_t *matrix,
                                 const mcu_matrix_totals_t *totals, const mcu_context_t *context,
                                 int32_t row, float slope, const float *vector, float *vector_total,
                                 int32_t depth)
{
    const float *weights = mcu_input(context, matrix->weights);
    float *weights_total = mcu_optional_total(context, totals->weights, row * depth);
    float *bias_total = mcu_optional_total(context, totals->bias, row);

    if (weights_total != NULL) {
        mcu_add_scaled(weights_total, slope, vector, depth);
    }
    if (bias_total != NULL) {
        *bias_total += slope;
    }
    if (vector_total != NULL) {
        mcu_add_scaled(vector_total, slope, weights + row * depth, depth);
    }
}

/* From the gradient of the state `after` a step, makes that of the state `hidden` before it. */
MCU_INLINE void mcu_gru_step_back(const mcu_gru_gradient_t *p, const mcu_context_t *context,
                                  int32_t input_start, const float *hidden, const float *after,
                                  float *before)
{
    const mcu_gru_cell_t *cell = &p->cell;
    const mcu_gru_weights_t weights =
        mcu_gru_weights(cell, context, cell->features, cell->units, MCU_DTYPE_FLOAT32);
    const float *input = (const float *)mcu_input(context, p->input) + input_start;
    float *input_total = mcu_optional_total(context, p->input_total, input_start);

    for (int32_t unit = 0; unit < cell->units; unit++) {
        before[unit] = 0.0f;
    }
    for (int32_t unit = 0; unit < cell->units; unit++) {
        const mcu_gru_gates_t at = mcu_gru_gates(&weights, unit, input, hidden);
        const float renewed = after[unit] * (1.0f - at.update);
        const float candidate = renewed * (1.0f - at.candidate * at.candidate);
        const float recurrent = candidate * at.reset;
        const float slopes[3] = {renewed * at.update * (hidden[unit] - at.candidate),
                                 recurrent * (1.0f - at.reset) * at.recurrent, candidate};

        before[unit] += after[unit] * at.update;
        for (int32_t gate = 0; gate < 3; gate++) {
            const int32_t row = gate * cell->units + unit;
            mcu_row_gradient(&cell->from_input, &p->from_input, context, row, slopes[gate], input,
                             input_total, cell->features);
            mcu_row_gradient(&cell->from_hidden, &p->from_hidden, context, row,
                             gate < 2 ? slopes[gate] : recurrent, hidden, before, cell->units);
        }
    }
}

/* Runs one batch forwards again, for the state before each step. */
MCU_INLINE void mcu_gru_replay(const mcu_gru_gradient_t *p, const mcu_context_t *context,
                               int32_t batch, float *states)
{
    const mcu_gru_cell_t *cell = &p->cell;
    const mcu_gru_weights_t weights =
        mcu_gru_weights(cell, context, cell->features, cell->units, MCU_DTYPE_FLOAT32);
    const float *inputs = mcu_input(context, p->input);
    const float *initial = mcu_input(context, p->initial);

    mcu_copy_floats(states, initial + batch * cell->units, cell->units);
    for (int32_t step = 0; step + 1 < p->timeline.steps; step++, states += cell->units) {
        const float *input = inputs + mcu_timeline_row(&p->timeline, step, batch) * cell->features;
        for (int32_t unit = 0; unit < cell->units; unit++) {
            states[cell->units + unit] = mcu_gru_unit(&weights, unit, input, states);
        }
    }
}

MCU_INLINE mcu_status_t mcu_gru_gradient(const mcu_gru_gradient_t *p, mcu_context_t *context)
{
    const int32_t units = p->cell.units, last = p->timeline.steps - 1;
    const float *gradient = mcu_input(context, p->gradient);
    float *states = mcu_output(context, p->states);
    float *after = mcu_output(context, p->carried), *before = after + units;

    for (int32_t batch = 0; batch < p->timeline.batches; batch++) {
        float *initial_total = mcu_optional_total(context, p->initial_total, batch * units);

        mcu_gru_replay(p, context, batch, states);
        for (int32_t step = last; step >= 0; step--) {
            const int32_t row = mcu_timeline_row(&p->timeline, step, batch);
            const float *given = gradient + (p->keeps_every_step ? row : batch) * units;

            mcu_copy_floats(after, step == last ? given : before, units);
            if (p->keeps_every_step && step != last) {
                mcu_add_scaled(after, 1.0f, given, units);
            }
            mcu_gru_step_back(p, context, row * p->cell.features, states + step * units, after,
                              before);
        }
        if (initial_total != NULL) {
            mcu_add_scaled(initial_total, 1.0f, before, units);
        }
    }
    return MCU_STATUS_OK;
}

#endif
