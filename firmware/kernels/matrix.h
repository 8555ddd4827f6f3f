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

/* The sum of products over `depth` columns, without the bias. It is 0 for an absent matrix. */
MCU_INLINE float mcu_float_matrix_dot(const mcu_float_matrix_t *matrix,
                                      const mcu_context_t *context, int32_t row,
                                      const float *vector, int32_t depth, mcu_dtype_t weight_type)
{
    const void *weights = mcu_input(context, matrix->weights);
    const bool is_float = weight_type == MCU_DTYPE_FLOAT32;
    float sum = 0.0f;

    if (weights == NULL) {
        return sum;
    }
    for (int32_t i = 0, at = row * depth; i < depth; i++, at++) {
        sum += vector[i] * (is_float ? ((const float *)weights)[at]
                                     : (float)mcu_load(weights, at, weight_type));
    }
    return is_float ? sum : sum * matrix->scales[matrix->per_row ? row : 0];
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
