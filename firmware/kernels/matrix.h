/* The matrix-vector products of recurrent kernels, one row at a time. */
#ifndef MCU_MATRIX_H
#define MCU_MATRIX_H

#include "fixedpoint.h"

/* The biased sum of products of int8 values with `depth` columns. It wraps. */
MCU_HELPER int32_t mcu_matrix_row(const mcu_matrix_t *matrix, const mcu_context_t *context,
                                  int32_t row, const int8_t *vector, int32_t depth)
{
    const int8_t *weights = (const int8_t *)mcu_input(context, matrix->weights) + row * depth;
    const int32_t *bias = mcu_input(context, matrix->bias);
    int32_t sum = bias != NULL ? bias[row] : 0;

    for (int32_t i = 0; i < depth; i++) {
        sum = mcu_wrapping_add(sum, weights[i] * vector[i]);
    }
    return sum;
}

/* The same for an int16 vector and a 64-bit bias. */
MCU_HELPER int64_t mcu_matrix_row_wide(const mcu_matrix_t *matrix, const mcu_context_t *context,
                                       int32_t row, const int16_t *vector, int32_t depth)
{
    const int8_t *weights = (const int8_t *)mcu_input(context, matrix->weights) + row * depth;
    const int64_t *bias = mcu_input(context, matrix->bias);
    uint64_t sum = bias != NULL ? (uint64_t)bias[row] : 0;

    for (int32_t i = 0; i < depth; i++) {
        sum += (uint64_t)(weights[i] * vector[i]);
    }
    return (int64_t)sum;
}

/* The same row of up to four matrices, which share each load of the vector that they multiply. */
typedef struct {
    const void *weights[4];
    int32_t count;
    mcu_dtype_t type;
} mcu_gates_t;

MCU_INLINE float mcu_gate_weight(const mcu_gates_t *gates, int32_t gate, int32_t at)
{
    return gates->type == MCU_DTYPE_FLOAT32
               ? ((const float *)gates->weights[gate])[at]
               : (float)mcu_load(gates->weights[gate], at, gates->type);
}

/* Adds the products of `columns` elements of the vector, from 1 to 4, to one gate's sum. */
MCU_UNROLLED void mcu_gate_step(float *sums, const mcu_gates_t *gates, int32_t gate, int32_t at,
                                const float *x, int32_t columns)
{
    if (gate < gates->count) {
        sums[gate] += x[0] * mcu_gate_weight(gates, gate, at);
        sums[gate] += columns > 1 ? x[1] * mcu_gate_weight(gates, gate, at + 1) : -0.0f;
        sums[gate] += columns > 2 ? x[2] * mcu_gate_weight(gates, gate, at + 2) : -0.0f;
        sums[gate] += columns > 3 ? x[3] * mcu_gate_weight(gates, gate, at + 3) : -0.0f;
    }
}

MCU_INLINE void mcu_gates_step(float *sums, const mcu_gates_t *gates, int32_t at, const float *x,
                               int32_t columns)
{
    mcu_gate_step(sums, gates, 0, at, x, columns);
    mcu_gate_step(sums, gates, 1, at, x, columns);
    mcu_gate_step(sums, gates, 2, at, x, columns);
    mcu_gate_step(sums, gates, 3, at, x, columns);
}

/* Adds to each gate's sum the products of its row `row` with the vector, unscaled. */
MCU_UNROLLED void mcu_gates_dot(float *sums, const mcu_gates_t *gates, int32_t row,
                                const float *vector, int32_t depth)
{
    /* Several gates in floats are worth the code of eight columns at a time. */
    const int32_t columns = gates->count > 1 && gates->type == MCU_DTYPE_FLOAT32 ? 8 : 4;
    const float *const end = vector + (depth & -columns);
    const int32_t rest = depth & 3;
    int32_t at = row * depth;

    for (; vector != end; vector += columns, at += columns) {
        mcu_gates_step(sums, gates, at, vector, 4);
        if (columns == 8) {
            mcu_gates_step(sums, gates, at + 4, vector + 4, 4);
        }
    }
    if (columns == 8 && (depth & 4) != 0) {
        mcu_gates_step(sums, gates, at, vector, 4);
        vector += 4;
        at += 4;
    }
    if (rest > 0) {
        mcu_gates_step(sums, gates, at, vector, rest);
    }
}

/* What a row's sum of products stands for. */
MCU_INLINE float mcu_float_matrix_scaled(const mcu_float_matrix_t *matrix, int32_t row, float sum,
                                         mcu_dtype_t weight_type)
{
    return weight_type == MCU_DTYPE_FLOAT32 ? sum : sum * matrix->scales[matrix->per_row ? row : 0];
}

/* The sum of products over `depth` columns, without the bias. It is 0 for an absent matrix. */
MCU_INLINE float mcu_float_matrix_dot(const mcu_float_matrix_t *matrix,
                                      const mcu_context_t *context, int32_t row,
                                      const float *vector, int32_t depth, mcu_dtype_t weight_type)
{
    const mcu_gates_t one = {
        {mcu_input(context, matrix->weights), NULL, NULL, NULL}, 1, weight_type};
    float sum = 0.0f;

    if (one.weights[0] == NULL) {
        return sum;
    }
    mcu_gates_dot(&sum, &one, row, vector, depth);
    return mcu_float_matrix_scaled(matrix, row, sum, weight_type);
}

MCU_INLINE float mcu_float_matrix_bias(const mcu_float_matrix_t *matrix,
                                       const mcu_context_t *context, int32_t row)
{
    const float *bias = mcu_input(context, matrix->bias);
    return bias != NULL ? bias[row] : 0.0f;
}

MCU_INLINE float mcu_float_matrix_row(const mcu_float_matrix_t *matrix,
                                      const mcu_context_t *context, int32_t row,
                                      const float *vector, int32_t depth, mcu_dtype_t weight_type)
{
    return mcu_float_matrix_dot(matrix, context, row, vector, depth, weight_type) +
           mcu_float_matrix_bias(matrix, context, row);
}

#endif
