/* The integer LSTM with coupled gates, peepholes, a projection or layer normalisation. It makes
 * one gate at a time for every cell, since normalisation needs all of a gate's sums. */
#ifndef MCU_LSTM_GENERAL_H
#define MCU_LSTM_GENERAL_H

#include "fixed16.h"
#include "inverse_sqrt.h"
#include "lstm.h"

/* One batch at one time step. */
typedef struct {
    const void *input;
    void *hidden;
    int16_t *cell;
} mcu_lstm_general_vectors_t;

/* The mean and the normalised sums have 10 fractional bits. */
MCU_HELPER void mcu_lstm_normalize(const mcu_lstm_norm_t *norm, const mcu_context_t *context,
                                   int16_t *sums, int32_t count)
{
    const int16_t *weights = mcu_input(context, norm->weights);
    const int32_t *bias = mcu_input(context, norm->bias);
    const int32_t one = 1024;
    int64_t total = 0, squares = 0;

    if (weights == NULL) {
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        total += sums[i];
        squares += sums[i] * sums[i];
    }
    const int32_t mean = (int32_t)(total * one / count);
    const int32_t variance =
        (int32_t)((squares * (one * one / count) - (int64_t)mean * mean) / (one * one));
    const mcu_scale_t factor = mcu_inverse_sqrt(variance < 1 ? norm->least_variance : variance);

    for (int32_t i = 0; i < count; i++) {
        const int64_t weighted = (int64_t)mcu_rescale(sums[i] * one - mean, factor) * weights[i] +
                                 (bias != NULL ? bias[i] : 0);
        const int32_t rounded = (int32_t)((weighted + (weighted > 0 ? one : -one) / 2) / one);
        sums[i] = (int16_t)mcu_lstm_saturate(mcu_rescale(rounded, norm->scale));
    }
}

/* One gate's pre-activation, for every cell. The running sum is saturated after each term. */
MCU_HELPER void mcu_lstm_general_sums(const mcu_lstm_general_gate_t *gate,
                                      const mcu_context_t *context, const mcu_lstm_sizes_t *sizes,
                                      const mcu_lstm_general_vectors_t *at, mcu_dtype_t type,
                                      int16_t *sums)
{
    const int16_t *peephole = mcu_input(context, gate->peephole);

    for (int32_t unit = 0; unit < sizes->cells; unit++) {
        const int32_t from_input =
            mcu_lstm_product(&gate->from_input, context, unit, at->input, 0, sizes->features, type);
        const int32_t from_hidden = mcu_lstm_product(&gate->from_hidden, context, unit, at->hidden,
                                                     0, sizes->outputs, type);
        const int32_t from_cell =
            peephole != NULL ? mcu_rescale(peephole[unit] * at->cell[unit], gate->peephole_scale)
                             : 0;
        int32_t sum = mcu_lstm_saturate(from_input);

        sum = mcu_lstm_saturate(mcu_wrapping_add(sum, from_hidden));
        sums[unit] = (int16_t)mcu_lstm_saturate(mcu_wrapping_add(sum, from_cell));
    }
    mcu_lstm_normalize(&gate->norm, context, sums, sizes->cells);
}

MCU_INLINE void mcu_lstm_general_cells(const mcu_lstm_general_t *p, mcu_context_t *context,
                                       const mcu_lstm_general_vectors_t *at, mcu_dtype_t type,
                                       bool is_coupled)
{
    const int32_t cells = p->sizes.cells;
    int16_t *forget = mcu_output(context, p->gates), *input = forget + cells;

    mcu_lstm_general_sums(&p->forget_gate, context, &p->sizes, at, type, forget);
    if (!is_coupled) {
        mcu_lstm_general_sums(&p->input_gate, context, &p->sizes, at, type, input);
    }
    for (int32_t unit = 0; unit < cells; unit++) {
        const int32_t keep = mcu_fixed16_logistic(forget[unit]);
        input[unit] = (int16_t)(is_coupled ? INT16_MAX - keep : mcu_fixed16_logistic(input[unit]));
        at->cell[unit] = (int16_t)mcu_rounding_shift(keep * at->cell[unit], 15);
    }
    /* The cell gate has no peephole, so it may run after the forget gate and reuse its row. */
    int16_t *candidates = forget;
    mcu_lstm_general_sums(&p->cell_gate, context, &p->sizes, at, type, candidates);
    for (int32_t unit = 0; unit < cells; unit++) {
        const int32_t candidate = mcu_fixed16_tanh(candidates[unit], MCU_FIXED16_SUM_BITS);
        const int32_t admitted = mcu_rounding_shift(input[unit] * candidate, p->admitted_shift);
        at->cell[unit] = (int16_t)mcu_clamp(at->cell[unit] + admitted, p->cell_range);
    }
}

/* Makes the new hidden state from the new cells. */
MCU_INLINE void mcu_lstm_general_hidden(const mcu_lstm_general_t *p, mcu_context_t *context,
                                        const mcu_lstm_general_vectors_t *at, mcu_dtype_t type,
                                        bool is_projected)
{
    const int32_t cells = p->sizes.cells;
    int16_t *sums = mcu_output(context, p->gates);
    void *shown = is_projected ? mcu_output(context, p->unprojected) : at->hidden;

    mcu_lstm_general_sums(&p->output_gate, context, &p->sizes, at, type, sums);
    for (int32_t unit = 0; unit < cells; unit++) {
        const int32_t cell = mcu_lstm_saturate(mcu_rescale(at->cell[unit], p->tanh_scale));
        const int32_t product =
            mcu_fixed16_logistic(sums[unit]) * mcu_fixed16_tanh(cell, p->tanh_bits);
        const int32_t value =
            mcu_wrapping_add(mcu_rescale(product, p->shown_scale), p->shown_zero_point);
        mcu_store(shown, unit, type, mcu_clamp(value, p->shown_range));
    }
    for (int32_t unit = 0; is_projected && unit < p->sizes.outputs; unit++) {
        const int32_t sum = mcu_lstm_product(&p->projection, context, unit, shown, 0, cells, type);
        mcu_store(at->hidden, unit, type,
                  mcu_clamp(mcu_wrapping_add(sum, p->hidden_zero_point), p->hidden_range));
    }
}

MCU_INLINE mcu_status_t mcu_lstm_general(const mcu_lstm_general_t *p, mcu_context_t *context,
                                         mcu_dtype_t type, bool is_coupled, bool is_projected)
{
    const mcu_lstm_sizes_t *sizes = &p->sizes;
    const int32_t width = type == MCU_DTYPE_INT16 ? 2 : 1;
    const uint8_t *inputs = mcu_input(context, p->input);
    void *outputs = mcu_output(context, p->output);
    uint8_t *hidden = mcu_output(context, p->hidden);
    int16_t *cell = mcu_output(context, p->cell);

    for (int32_t batch = 0; batch < sizes->timeline.batches; batch++) {
        for (int32_t step = 0; step < sizes->timeline.steps; step++) {
            const int32_t row = mcu_timeline_row(&sizes->timeline, step, batch);
            const mcu_lstm_general_vectors_t at = {inputs + row * sizes->features * width, hidden,
                                                   cell};

            mcu_lstm_general_cells(p, context, &at, type, is_coupled);
            mcu_lstm_general_hidden(p, context, &at, type, is_projected);
            for (int32_t unit = 0; unit < sizes->outputs; unit++) {
                mcu_store(outputs, row * sizes->outputs + unit, type, mcu_load(hidden, unit, type));
            }
        }
        hidden += sizes->outputs * width;
        cell += sizes->cells;
    }
    return MCU_STATUS_OK;
}

#endif
