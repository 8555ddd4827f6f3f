/* The float LSTM. A step's new hidden state gathers in the output while the old one is read. */
#ifndef MCU_LSTM_FLOAT_H
#define MCU_LSTM_FLOAT_H

#include "matrix.h"
#include "recurrent.h"

/* One batch at one time step. */
typedef struct {
    const float *input;
    float *hidden;
    float *cell;
} mcu_lstm_vectors_t;

MCU_INLINE float mcu_lstm_float_sum(const mcu_lstm_float_gate_t *gate, const mcu_context_t *context,
                                    const mcu_lstm_sizes_t *sizes, mcu_lstm_vectors_t at,
                                    int32_t unit, mcu_dtype_t type)
{
    return mcu_float_matrix_row(&gate->from_input, context, unit, at.input, sizes->features, type) +
           mcu_float_matrix_dot(&gate->from_hidden, context, unit, at.hidden, sizes->outputs,
                                type) +
           mcu_float_matrix_dot(&gate->peephole, context, unit, &at.cell[unit], 1, type);
}

/* The gates' weights, in the order forget, cell, output and, unless it is coupled, input. */
typedef struct {
    mcu_gates_t from_input, from_hidden;
    const float *biases[4];
    int32_t features, outputs;
    bool has_peepholes;
} mcu_lstm_weights_t;

MCU_INLINE void mcu_lstm_find_gate(mcu_lstm_weights_t *weights, int32_t index,
                                   const mcu_lstm_float_gate_t *gate, const mcu_context_t *context)
{
    weights->from_input.weights[index] = mcu_input(context, gate->from_input.weights);
    weights->from_hidden.weights[index] = mcu_input(context, gate->from_hidden.weights);
    weights->biases[index] = mcu_input(context, gate->from_input.bias);
}

/* A gate's whole sum, from the products of all the gates. */
MCU_INLINE float mcu_lstm_gate_total(const mcu_lstm_float_gate_t *gate,
                                     const mcu_context_t *context,
                                     const mcu_lstm_weights_t *weights, int32_t index,
                                     const float *from_input, const float *from_hidden,
                                     int32_t unit, float cell)
{
    const mcu_dtype_t type = weights->from_input.type;
    float sum = mcu_float_matrix_scaled(&gate->from_input, unit, from_input[index], type);

    if (weights->biases[index] != NULL) {
        sum += weights->biases[index][unit];
    }
    sum += mcu_float_matrix_scaled(&gate->from_hidden, unit, from_hidden[index], type);
    if (weights->has_peepholes) {
        sum += mcu_float_matrix_dot(&gate->peephole, context, unit, &cell, 1, type);
    }
    return sum;
}

/* Updates one cell, and returns its output, before any projection. */
MCU_INLINE float mcu_lstm_float_unit(const mcu_lstm_float_t *p, const mcu_context_t *context,
                                     const mcu_lstm_weights_t *weights, mcu_lstm_vectors_t at,
                                     int32_t unit, bool is_coupled)
{
    float x[4] = {-0.0f, -0.0f, -0.0f, -0.0f}, h[4] = {-0.0f, -0.0f, -0.0f, -0.0f};

    mcu_gates_dot(x, &weights->from_input, unit, at.input, weights->features);
    mcu_gates_dot(h, &weights->from_hidden, unit, at.hidden, weights->outputs);

    const float old = at.cell[unit];
    const float keep = mcu_logistic_inline(
        mcu_lstm_gate_total(&p->forget_gate, context, weights, 0, x, h, unit, old));
    const float admit = is_coupled ? 1.0f - keep
                                   : mcu_logistic_inline(mcu_lstm_gate_total(
                                         &p->input_gate, context, weights, 3, x, h, unit, old));
    const float candidate = mcu_nonlinearity(
        mcu_lstm_gate_total(&p->cell_gate, context, weights, 1, x, h, unit, old), &p->activation);
    const float cell = mcu_clamp_float(keep * old + admit * candidate, p->cell_range);

    at.cell[unit] = cell;
    /* The output gate's peephole sees the new cell. */
    return mcu_logistic_inline(
               mcu_lstm_gate_total(&p->output_gate, context, weights, 2, x, h, unit, cell)) *
           mcu_nonlinearity(cell, &p->activation);
}

MCU_HELPER void mcu_lstm_float_normalize(const mcu_lstm_float_gate_t *gate,
                                         const mcu_context_t *context, float *sums, int32_t count)
{
    const float *weights = mcu_input(context, gate->norm_weights);
    const float *bias = mcu_input(context, gate->norm_bias);
    float total = 0.0f, squares = 0.0f;

    for (int32_t i = 0; i < count; i++) {
        total += sums[i];
    }
    const float mean = total / (float)count;
    for (int32_t i = 0; i < count; i++) {
        sums[i] -= mean;
        squares += sums[i] * sums[i];
    }
    const float factor = 1.0f / mcu_sqrt(squares / (float)count + 1e-8f);
    for (int32_t i = 0; i < count; i++) {
        sums[i] = sums[i] * factor * weights[i] + (bias != NULL ? bias[i] : 0.0f);
    }
}

MCU_INLINE void mcu_lstm_float_gate(const mcu_lstm_float_gate_t *gate, const mcu_context_t *context,
                                    const mcu_lstm_sizes_t *sizes, mcu_lstm_vectors_t at,
                                    mcu_dtype_t type, float *sums)
{
    for (int32_t unit = 0; unit < sizes->cells; unit++) {
        sums[unit] = mcu_lstm_float_sum(gate, context, sizes, at, unit, type);
    }
    mcu_lstm_float_normalize(gate, context, sums, sizes->cells);
}

/* Layer normalisation needs all of a gate's sums, so this updates every cell a gate at a time. */
MCU_INLINE void mcu_lstm_float_normalized(const mcu_lstm_float_t *p, mcu_context_t *context,
                                          mcu_lstm_vectors_t at, mcu_dtype_t type, bool is_coupled,
                                          float *shown)
{
    const mcu_lstm_sizes_t *sizes = &p->sizes;
    float *sums = mcu_output(context, p->gates), *admit = sums + sizes->cells;

    mcu_lstm_float_gate(&p->forget_gate, context, sizes, at, type, sums);
    if (!is_coupled) {
        mcu_lstm_float_gate(&p->input_gate, context, sizes, at, type, admit);
    }
    for (int32_t unit = 0; unit < sizes->cells; unit++) {
        const float keep = mcu_logistic(sums[unit]);
        admit[unit] = is_coupled ? 1.0f - keep : mcu_logistic(admit[unit]);
        at.cell[unit] *= keep;
    }
    mcu_lstm_float_gate(&p->cell_gate, context, sizes, at, type, sums);
    for (int32_t unit = 0; unit < sizes->cells; unit++) {
        const float admitted = admit[unit] * mcu_nonlinearity(sums[unit], &p->activation);
        at.cell[unit] = mcu_clamp_float(at.cell[unit] + admitted, p->cell_range);
    }
    mcu_lstm_float_gate(&p->output_gate, context, sizes, at, type, sums);
    for (int32_t unit = 0; unit < sizes->cells; unit++) {
        shown[unit] = mcu_logistic(sums[unit]) * mcu_nonlinearity(at.cell[unit], &p->activation);
    }
}

MCU_INLINE mcu_status_t mcu_lstm_float(const mcu_lstm_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t weight_type, bool is_coupled, bool is_projected,
                                       bool is_normalized, bool has_peepholes, int32_t features,
                                       int32_t output_count)
{
    const mcu_lstm_sizes_t *sizes = &p->sizes;
    const float *inputs = mcu_input(context, p->input);
    float *outputs = mcu_output(context, p->output);
    float *hidden = mcu_output(context, p->hidden);
    float *cell = mcu_output(context, p->cell);
    mcu_lstm_weights_t weights;

    weights.from_input.count = is_coupled ? 3 : 4;
    weights.from_hidden.count = weights.from_input.count;
    weights.from_input.type = weight_type;
    weights.from_hidden.type = weight_type;
    weights.features = features;
    weights.outputs = output_count;
    weights.has_peepholes = has_peepholes;
    mcu_lstm_find_gate(&weights, 0, &p->forget_gate, context);
    mcu_lstm_find_gate(&weights, 1, &p->cell_gate, context);
    mcu_lstm_find_gate(&weights, 2, &p->output_gate, context);
    mcu_lstm_find_gate(&weights, 3, &p->input_gate, context);

    for (int32_t batch = 0; batch < sizes->timeline.batches; batch++) {
        for (int32_t step = 0; step < sizes->timeline.steps; step++) {
            const int32_t row = mcu_timeline_row(&sizes->timeline, step, batch);
            const mcu_lstm_vectors_t at = {inputs + row * sizes->features, hidden, cell};
            float *output = outputs + row * sizes->outputs;
            float *shown = is_projected ? mcu_output(context, p->unprojected) : output;

            if (is_normalized) {
                mcu_lstm_float_normalized(p, context, at, weight_type, is_coupled, shown);
            }
            for (int32_t unit = 0; !is_normalized && unit < sizes->cells; unit++) {
                shown[unit] = mcu_lstm_float_unit(p, context, &weights, at, unit, is_coupled);
            }
            for (int32_t unit = 0; is_projected && unit < sizes->outputs; unit++) {
                const float sum = mcu_float_matrix_row(&p->projection, context, unit, shown,
                                                       sizes->cells, weight_type);
                output[unit] = mcu_clamp_float(sum, p->projection_range);
            }
            mcu_copy_floats(hidden, output, sizes->outputs);
        }
        hidden += sizes->outputs;
        cell += sizes->cells;
    }
    return MCU_STATUS_OK;
}

#endif
