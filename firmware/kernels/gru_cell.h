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

/* One unit's biased sum for each gate. Float weights share each load of the vector. */
MCU_INLINE void mcu_gru_sums(float sums[3], const mcu_float_matrix_t *matrix,
                             const mcu_context_t *context, int32_t unit, int32_t units,
                             const float *vector, int32_t depth, mcu_dtype_t weight_type)
{
    if (weight_type == MCU_DTYPE_FLOAT32) {
        const float *weights = (const float *)mcu_input(context, matrix->weights) + unit * depth;
        const int32_t gate = units * depth;
        float update = 0.0f, reset = 0.0f, candidate = 0.0f;

        for (int32_t i = 0; i < depth; i++) {
            update += vector[i] * weights[i];
            reset += vector[i] * weights[gate + i];
            candidate += vector[i] * weights[2 * gate + i];
        }
        sums[0] = update + mcu_float_matrix_bias(matrix, context, unit);
        sums[1] = reset + mcu_float_matrix_bias(matrix, context, units + unit);
        sums[2] = candidate + mcu_float_matrix_bias(matrix, context, 2 * units + unit);
        return;
    }
    for (int32_t gate = 0; gate < 3; gate++) {
        sums[gate] =
            mcu_float_matrix_row(matrix, context, gate * units + unit, vector, depth, weight_type);
    }
}

MCU_INLINE mcu_gru_gates_t mcu_gru_gates(const mcu_gru_cell_t *cell, const mcu_context_t *context,
                                         int32_t unit, const float *input, const float *hidden,
                                         mcu_dtype_t weight_type)
{
    float from_input[3], from_hidden[3];
    mcu_gru_gates_t gates;

    mcu_gru_sums(from_input, &cell->from_input, context, unit, cell->units, input, cell->features,
                 weight_type);
    mcu_gru_sums(from_hidden, &cell->from_hidden, context, unit, cell->units, hidden, cell->units,
                 weight_type);
    gates.update = mcu_logistic(from_input[0] + from_hidden[0]);
    gates.reset = mcu_logistic(from_input[1] + from_hidden[1]);
    gates.recurrent = from_hidden[2];
    gates.candidate = mcu_tanh(from_input[2] + gates.reset * gates.recurrent);
    return gates;
}

/* One unit's next state. */
MCU_INLINE float mcu_gru_unit(const mcu_gru_cell_t *cell, const mcu_context_t *context,
                              int32_t unit, const float *input, const float *hidden,
                              mcu_dtype_t weight_type)
{
    const mcu_gru_gates_t gates = mcu_gru_gates(cell, context, unit, input, hidden, weight_type);
    return gates.update * hidden[unit] + (1.0f - gates.update) * gates.candidate;
}

#endif
