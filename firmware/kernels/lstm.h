/* The integer LSTM. It makes one cell at a time, and a step's new hidden state gathers in the
 * output while the old one is read, so there is no scratch.
 *
 * A variant brings its own scaled matrix-vector products, and passes them through
 * mcu_lstm_gate_sum and mcu_lstm_update.
 */
#ifndef MCU_LSTM_H
#define MCU_LSTM_H

#include "matrix.h"
#include "recurrent.h"
#include "sigmoid.h"

enum {
    MCU_LSTM_INPUT_GATE,
    MCU_LSTM_FORGET_GATE,
    MCU_LSTM_CELL_GATE,
    MCU_LSTM_OUTPUT_GATE,
    MCU_LSTM_GATES
};

MCU_INLINE int32_t mcu_lstm_saturate(int32_t value)
{
    return mcu_min(mcu_max(value, INT16_MIN), INT16_MAX);
}

MCU_INLINE int32_t mcu_lstm_gate_sum(int32_t from_input, int32_t from_hidden)
{
    return mcu_lstm_saturate(mcu_lstm_saturate(from_input) + mcu_lstm_saturate(from_hidden));
}

/* Updates one cell from its gates' sums, and gives its new hidden state. */
MCU_INLINE int32_t mcu_lstm_update(const mcu_lstm_update_t *p, const int32_t sums[MCU_LSTM_GATES],
                                   int16_t *cell)
{
    /* 2^-15, since a gate has 15 fractional bits. */
    const mcu_scale_t gate_scale = {INT32_C(1) << 30, -14};
    const int32_t admit = mcu_logistic_int16(&p->gate_curves, sums[MCU_LSTM_INPUT_GATE]);
    const int32_t keep = mcu_logistic_int16(&p->gate_curves, sums[MCU_LSTM_FORGET_GATE]);
    const int32_t candidate = mcu_tanh_int16(&p->gate_curves, sums[MCU_LSTM_CELL_GATE]);
    const int32_t show = mcu_logistic_int16(&p->gate_curves, sums[MCU_LSTM_OUTPUT_GATE]);
    const int32_t kept = mcu_rescale(keep * *cell, gate_scale);
    const int32_t admitted = mcu_lstm_saturate(mcu_rescale(admit * candidate, p->admitted_scale));

    *cell = (int16_t)mcu_clamp(kept + admitted, p->cell_range);
    const int32_t shown =
        mcu_rescale(show * mcu_tanh_int16(&p->cell_curves, *cell), p->hidden_scale);
    return mcu_clamp(mcu_wrapping_add(shown, p->hidden_zero_point), p->hidden_range);
}

/* One row of `matrix` times the row `vector` of `vectors`, scaled. */
MCU_INLINE int32_t mcu_lstm_product(const mcu_matrix_t *matrix, const mcu_context_t *context,
                                    int32_t row, const void *vectors, int32_t vector, int32_t depth,
                                    mcu_dtype_t type)
{
    if (type == MCU_DTYPE_INT16) {
        const int16_t *values = (const int16_t *)vectors + vector * depth;
        return mcu_rescale_wide(mcu_matrix_row_wide(matrix, context, row, values, depth),
                                matrix->scale);
    }
    const int8_t *values = (const int8_t *)vectors + vector * depth;
    return mcu_rescale(mcu_matrix_row(matrix, context, row, values, depth), matrix->scale);
}

MCU_INLINE mcu_status_t mcu_lstm(const mcu_lstm_t *p, mcu_context_t *context, mcu_dtype_t type)
{
    const mcu_lstm_gate_t *const gates[MCU_LSTM_GATES] = {&p->input_gate, &p->forget_gate,
                                                          &p->cell_gate, &p->output_gate};
    const mcu_timeline_t *timeline = &p->sizes.timeline;
    const int32_t features = p->sizes.features, cells = p->sizes.cells;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    void *hidden = mcu_output(context, p->hidden);
    int16_t *cell = mcu_output(context, p->cell);

    for (int32_t batch = 0; batch < timeline->batches; batch++, cell += cells) {
        for (int32_t step = 0; step < timeline->steps; step++) {
            const int32_t row = mcu_timeline_row(timeline, step, batch);

            for (int32_t unit = 0; unit < cells; unit++) {
                int32_t sums[MCU_LSTM_GATES];
                for (int32_t n = 0; n < MCU_LSTM_GATES; n++) {
                    sums[n] = mcu_lstm_gate_sum(mcu_lstm_product(&gates[n]->from_input, context,
                                                                 unit, input, row, features, type),
                                                mcu_lstm_product(&gates[n]->from_hidden, context,
                                                                 unit, hidden, batch, cells, type));
                }
                mcu_store(output, row * cells + unit, type,
                          mcu_lstm_update(&p->update, sums, &cell[unit]));
            }
            for (int32_t unit = 0; unit < cells; unit++) {
                mcu_store(hidden, batch * cells + unit, type,
                          mcu_load(output, row * cells + unit, type));
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
