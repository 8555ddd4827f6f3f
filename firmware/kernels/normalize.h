/* Normalises each group by its norm or deviation. The output may replace the input. */
#ifndef MCU_NORMALIZE_H
#define MCU_NORMALIZE_H

#include "elementary.h"
#include "float_sum.h"
#include "groups.h"
#include "inverse_sqrt.h"

#define MCU_UNIT_BITS 7 /* the bytes of a unit vector are in steps of 1/128 */

/* The sums of a group's elements and of their squares, each element taken from a pivot. */
typedef struct {
    float sum, squares;
} mcu_moments_t;

MCU_INLINE float mcu_load_as_float(const void *array, int32_t index, mcu_dtype_t type)
{
    return type == MCU_DTYPE_FLOAT32 ? ((const float *)array)[index]
                                     : (float)mcu_load(array, index, type);
}

/* For integers the pivot must be whole, and the sums are exact until they are returned. */
MCU_INLINE mcu_moments_t mcu_moments(const mcu_walk_t *within, const void *input, int32_t start,
                                     float pivot, mcu_dtype_t type, bool has_sum, bool has_squares)
{
    const int32_t length = within->length, stride = mcu_run_stride(within, 0);
    mcu_float_sum_t sum = {0.0f, 0.0f}, squares = sum;
    int64_t whole_sum = 0, whole_squares = 0;

    for (int32_t run = 0; run < within->runs; run++) {
        const int32_t first = start + mcu_run_start(within, 0, run);
        if (type == MCU_DTYPE_FLOAT32) {
            const float *values = (const float *)input + first;
            if (has_sum) {
                mcu_accumulate_run(&sum, values, length, stride, pivot, false);
            }
            if (has_squares) {
                mcu_accumulate_run(&squares, values, length, stride, pivot, true);
            }
            continue;
        }
        for (int32_t i = 0; i < length; i++) {
            const int32_t offset = mcu_load(input, first + i * stride, type) - (int32_t)pivot;
            whole_sum += offset;
            whole_squares += (int64_t)offset * offset;
        }
    }
    const mcu_moments_t real = {sum.total, squares.total};
    const mcu_moments_t whole = {(float)whole_sum, (float)whole_squares};
    return type == MCU_DTYPE_FLOAT32 ? real : whole;
}

/* Halves round up. The bias must make the value positive. */
MCU_INLINE int32_t mcu_round_biased(float value, int32_t bias)
{
    const float raised = value + ((float)bias + 0.5f);
    return (int32_t)raised - bias;
}

MCU_INLINE mcu_status_t mcu_normalize(const mcu_normalize_t *p, mcu_context_t *context,
                                      mcu_dtype_t type, bool by_instance)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const float *gamma = mcu_input(context, p->gamma), *beta = mcu_input(context, p->beta);
    const mcu_walk_t *within = &p->groups.within;
    const float size = (float)mcu_group_size(&p->groups);
    const int32_t channels = mcu_max(p->gamma_count, p->beta_count);
    const int32_t length = within->length, stride = mcu_run_stride(within, 0);
    const int32_t gamma_step = p->gamma_count > 1, beta_step = p->beta_count > 1;
    const mcu_float_range_t range = p->range;
    int32_t done = 0;

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts); done++) {
        float pivot = (float)p->input_zero_point, rest = 0.0f;
        if (by_instance) {
            /* From a pivot near the mean, the variance is not a difference of large numbers. */
            const float mean =
                mcu_moments(within, input, group.index, pivot, type, true, false).sum / size;
            pivot += type == MCU_DTYPE_FLOAT32 ? mean : (float)mcu_round_biased(mean, 65536);
        }
        mcu_moments_t moments =
            mcu_moments(within, input, group.index, pivot, type, by_instance, true);
        if (by_instance) {
            rest = moments.sum / size;
            moments.squares -= moments.sum * moments.sum / size;
            moments.squares = moments.squares < 0.0f ? 0.0f : moments.squares;
        }
        float spread = mcu_sqrt(moments.squares / (float)p->divisor + p->epsilon);
        spread = spread < p->least_spread ? p->least_spread : spread;

        /* Integers divide, since their rounding is defined by that. So does a spread so small
         * that it has no reciprocal. */
        const float inverse = 1.0f / spread;
        const bool divides = type != MCU_DTYPE_FLOAT32 || !mcu_is_finite(inverse);
        int32_t channel = by_instance ? done % channels : 0;
        float gain = gamma[channel * gamma_step], shift = beta[channel * beta_step];

        for (int32_t run = 0; run < within->runs; run++) {
            int32_t at = group.index + mcu_run_start(within, 0, run);
            for (int32_t left = length; left > 0; left--, at += stride) {
                if (!by_instance) {
                    gain = gamma[channel * gamma_step];
                    shift = beta[channel++ * beta_step];
                }
                const float gained = (mcu_load_as_float(input, at, type) - pivot - rest) * gain;
                const float scaled = MCU_RARELY(divides) ? gained / spread : gained * inverse;
                const float result = mcu_clamp_float(scaled + shift, range);
                if (type == MCU_DTYPE_FLOAT32) {
                    ((float *)output)[at] = result;
                } else {
                    mcu_store(output, at, type, mcu_round_biased(result, 32768));
                }
            }
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_normalize_bytes(const mcu_normalize_bytes_t *p, mcu_context_t *context,
                                            mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (mcu_cursor_t group = mcu_cursor(0); mcu_advance(&group, &p->groups.starts);) {
        int32_t squares = 0;
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            const int32_t offset = mcu_load(input, at.index, type) - p->input_zero_point;
            squares += offset * offset;
        }
        mcu_scale_t scale = mcu_inverse_sqrt(squares);
        scale.shift += MCU_UNIT_BITS - p->headroom_bits;
        for (mcu_cursor_t at = mcu_cursor(group.index); mcu_advance(&at, &p->groups.within);) {
            const int32_t offset = mcu_load(input, at.index, type) - p->input_zero_point;
            const int32_t steps = mcu_rescale(offset * (INT32_C(1) << p->headroom_bits), scale);
            mcu_store(output, at.index, type, mcu_clamp(steps + p->zero_point, p->range));
        }
    }
    return MCU_STATUS_OK;
}

#endif
