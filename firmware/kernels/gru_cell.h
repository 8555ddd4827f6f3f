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

MCU_INLINE mcu_gru_gates_t mcu_gru_gates(const mcu_gru_cell_t *cell, const mcu_context_t *context,
                                         int32_t unit, const float *input, const float *hidden,
                                         mcu_dtype_t weight_type)
{
    float from_input[3], from_hidden[3];
    mcu_gru_gates_t gates;

    for (int32_t gate = 0; gate < 3; gate++) {
        const int32_t row = gate * cell->units + unit;
        from_input[gate] = mcu_float_matrix_row(&cell->from_input, context, row, input,
                                                cell->features, weight_type);
        from_hidden[gate] = mcu_float_matrix_row(&cell->from_hidden, context, row, hidden,
                                                 cell->units, weight_type);
    }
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
