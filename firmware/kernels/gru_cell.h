/* One step of a GRU, in which the reset gate applies after the recurrent product and its bias. */
#ifndef MCU_GRU_CELL_H
#define MCU_GRU_CELL_H

#include "matrix.h"
#include "recurrent.h"

typedef struct {
    float update;
    float reset;
    float recurrent; /* the part of the candidate's sum that the reset gate multiplies */
    float candidate;
} mcu_gru_gates_t;

/* One of a cell's two matrices, with its addresses worked out. */
typedef struct {
    const mcu_float_matrix_t *matrix;
    mcu_gates_t gates;
    const float *bias;
    int32_t depth;
} mcu_gru_matrix_t;

typedef struct {
    mcu_gru_matrix_t from_input, from_hidden;
    int32_t units;
} mcu_gru_weights_t;

MCU_INLINE mcu_gru_matrix_t mcu_gru_matrix(const mcu_float_matrix_t *matrix,
                                           const mcu_context_t *context, int32_t units,
                                           int32_t depth, mcu_dtype_t type)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32 || type == MCU_DTYPE_INT8);
    const uint8_t *weights = mcu_input(context, matrix->weights);
    const int32_t gate = units * depth * (type == MCU_DTYPE_FLOAT32 ? 4 : 1);
    const mcu_gru_matrix_t found = {matrix,
                                    {{weights, weights + gate, weights + 2 * gate, NULL}, 3, type},
                                    mcu_input(context, matrix->bias),
                                    depth};
    return found;
}

MCU_INLINE mcu_gru_weights_t mcu_gru_weights(const mcu_gru_cell_t *cell,
                                             const mcu_context_t *context, int32_t features,
                                             int32_t units, mcu_dtype_t type)
{
    const mcu_gru_weights_t found = {
        mcu_gru_matrix(&cell->from_input, context, units, features, type),
        mcu_gru_matrix(&cell->from_hidden, context, units, units, type), units};
    return found;
}

/* One unit's biased sum for each gate. */
MCU_INLINE void mcu_gru_sums(float sums[3], const mcu_gru_matrix_t *of, int32_t unit, int32_t units,
                             const float *vector)
{
    sums[0] = -0.0f;
    sums[1] = -0.0f;
    sums[2] = -0.0f;
    mcu_gates_dot(sums, &of->gates, unit, vector, of->depth);
    sums[0] = mcu_float_matrix_scaled(of->matrix, unit, sums[0], of->gates.type);
    sums[1] = mcu_float_matrix_scaled(of->matrix, units + unit, sums[1], of->gates.type);
    sums[2] = mcu_float_matrix_scaled(of->matrix, 2 * units + unit, sums[2], of->gates.type);
    if (of->bias != NULL) {
        sums[0] += of->bias[unit];
        sums[1] += of->bias[units + unit];
        sums[2] += of->bias[2 * units + unit];
    }
}

MCU_INLINE mcu_gru_gates_t mcu_gru_gates(const mcu_gru_weights_t *weights, int32_t unit,
                                         const float *input, const float *hidden)
{
    float from_input[3], from_hidden[3];
    mcu_gru_gates_t gates;

    mcu_gru_sums(from_input, &weights->from_input, unit, weights->units, input);
    mcu_gru_sums(from_hidden, &weights->from_hidden, unit, weights->units, hidden);
    gates.update = mcu_logistic_inline(from_input[0] + from_hidden[0]);
    gates.reset = mcu_logistic_inline(from_input[1] + from_hidden[1]);
    gates.recurrent = from_hidden[2];
    gates.candidate = mcu_tanh_inline(from_input[2] + gates.reset * gates.recurrent);
    return gates;
}

/* One unit's next state. */
MCU_INLINE float mcu_gru_unit(const mcu_gru_weights_t *weights, int32_t unit, const float *input,
                              const float *hidden)
{
    const mcu_gru_gates_t gates = mcu_gru_gates(weights, unit, input, hidden);
    return gates.update * hidden[unit] + (1.0f - gates.update) * gates.candidate;
}

#endif
