/* Softmax and its logarithm, over rows. The output may replace an input of its own type. */
#ifndef MCU_SOFTMAX_H
#define MCU_SOFTMAX_H

#include "elementary.h"
#include "fixedexp.h"
#include "float_sum.h"
#include "interpolation.h"
#include "narrow.h"

#define MCU_SOFTMAX_GAIN_BITS 30

/* What each result in a row depends on, besides its own input. */
typedef struct {
    int32_t largest;
    int32_t sum; /* of the exponentials, in 31 bits */
    int32_t integer_bits;
} mcu_softmax_row_t;

MCU_INLINE int32_t mcu_row_maximum(const void *input, int32_t start, int32_t end, mcu_dtype_t type)
{
    int32_t largest = INT32_MIN;

    for (int32_t i = start; i < end; i++) {
        largest = mcu_max(largest, mcu_load(input, i, type));
    }
    return largest;
}

MCU_INLINE int32_t mcu_softmax_power(const mcu_exponentials_t *tables, int32_t distance,
                                     mcu_dtype_t type)
{
    if (type == MCU_DTYPE_INT16) {
        return mcu_high_multiply(tables->fine[distance & 255], tables->coarse[distance >> 8]);
    }
    return distance <= tables->reach ? tables->fine[distance] : 0;
}

MCU_INLINE mcu_softmax_row_t mcu_softmax_row(const mcu_exponentials_t *tables, const void *input,
                                             int32_t start, int32_t end, mcu_dtype_t type)
{
    mcu_softmax_row_t row = {mcu_row_maximum(input, start, end, type), 0, tables->dropped_bits};
    const uint32_t half = UINT32_C(1) << tables->dropped_bits >> 1;
    uint64_t sum = 0;

    for (int32_t i = start; i < end; i++) {
        const int32_t power =
            mcu_softmax_power(tables, row.largest - mcu_load(input, i, type), type);
        sum += ((uint32_t)power + half) >> tables->dropped_bits;
    }
    for (; sum > INT32_MAX; sum >>= 1) {
        row.integer_bits++;
    }
    row.sum = (int32_t)sum;
    return row;
}

MCU_INLINE mcu_status_t mcu_softmax(const mcu_softmax_t *p, mcu_context_t *context,
                                    mcu_dtype_t type, mcu_dtype_t output_type)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    /* Copies, which stores through `output` cannot alias. */
    const mcu_exponentials_t tables = p->exponentials;
    const int32_t zero_point = p->zero_point, most = p->range.high - zero_point;

    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        const int32_t end = start + p->depth;
        const mcu_softmax_row_t row = mcu_softmax_row(&tables, input, start, end, type);
        const int32_t room = mcu_headroom(row.sum);
        const int32_t shift = 30 - room + row.integer_bits - p->output_bits;
        const int64_t inverse = mcu_reciprocal((uint32_t)row.sum << (room + 1));
        /* Past 31 bits every share rounds to zero. */
        const int32_t scale =
            shift < 32 ? (int32_t)(inverse * p->gain >> MCU_SOFTMAX_GAIN_BITS) : 0;
        /* No share is negative, so halves simply round up. */
        const int32_t places = mcu_min(shift, 31);
        const uint32_t half = UINT32_C(1) << places >> 1;

        for (int32_t i = start; i < end; i++) {
            const int32_t distance = row.largest - mcu_load(input, i, type);
            const int32_t share =
                mcu_high_multiply(scale, mcu_softmax_power(&tables, distance, type));
            const int32_t steps = (int32_t)(((uint32_t)share + half) >> places);
            mcu_store(output, i, output_type, mcu_min(steps, most) + zero_point);
        }
    }
    return MCU_STATUS_OK;
}

/* value * multiplier * 2^(shift - 31), with halves rounded up. */
MCU_INLINE int64_t mcu_scale_widening(int32_t value, mcu_scale_t scale)
{
    const int64_t half = INT64_C(1) << (30 - scale.shift);
    return ((int64_t)value * scale.multiplier + half) >> (31 - scale.shift);
}

MCU_INLINE mcu_status_t mcu_log_softmax(const mcu_log_softmax_t *p, mcu_context_t *context,
                                        mcu_dtype_t type, mcu_dtype_t output_type,
                                        int32_t fraction_bits)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        const int32_t end = start + p->depth;
        const mcu_softmax_row_t row = mcu_softmax_row(&p->exponentials, input, start, end, type);
        const int64_t log_sum =
            mcu_scale_widening(mcu_fixed_log(row.sum, row.integer_bits), p->log_scale);

        for (int32_t i = start; i < end; i++) {
            const int32_t distance = row.largest - mcu_load(input, i, type);
            const int64_t fine = mcu_scale_widening(-distance, p->distance_scale) - log_sum;
            const int32_t result = mcu_narrow(fine, fraction_bits, p->zero_point, p->range);
            mcu_store(output, i, output_type, distance > p->reach ? p->range.low : result);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_interpolated_softmax(const mcu_interpolated_softmax_t *p,
                                                 mcu_context_t *context)
{
    const int16_t *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output);
    const int32_t depth = p->depth;
    const mcu_range_t domain = {-UINT16_MAX, 0};

    for (int32_t row = 0; row < p->rows; row++, input += depth, output += depth) {
        const int32_t largest = mcu_row_maximum(input, 0, depth, MCU_DTYPE_INT16);
        int32_t sum = 0;
        for (int32_t i = 0; i < depth; i++) {
            const int32_t argument = mcu_clamp(mcu_rescale(input[i] - largest, p->scale), domain);
            output[i] = (int16_t)mcu_interpolate(p->exponentials, argument + INT16_MAX);
            sum += output[i];
        }
        const int32_t room = mcu_headroom(sum);
        const int32_t fraction = mcu_rounding_shift(sum << room, 14) - (INT32_C(1) << 16);
        const int32_t inverse =
            mcu_interpolate(p->reciprocals, mcu_min(fraction + INT16_MIN, INT16_MAX));
        for (int32_t i = 0; i < depth; i++) {
            output[i] =
                (int16_t)mcu_min(mcu_rounding_shift(output[i] * inverse, 30 - room), INT16_MAX);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_softmax_float(const mcu_softmax_float_t *p, mcu_context_t *context,
                                          bool logarithmic)
{
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    const int32_t depth = p->depth;
    const float beta = p->beta;

    for (int32_t rows = p->rows; rows > 0; rows--, input += depth, output += depth) {
        float largest = -FLT_MAX;
        for (int32_t i = 0; i < depth; i++) {
            largest = input[i] > largest ? input[i] : largest;
        }
        mcu_float_sum_t sum = {0.0f, 0.0f};
        for (int32_t i = 0; i < depth; i++) {
            const float exponent = (input[i] - largest) * beta, power = mcu_exp_inline(exponent);
            output[i] = logarithmic ? exponent : power;
            mcu_accumulate_finite(&sum, power);
        }
        const float common = logarithmic ? mcu_log(sum.total) : 1.0f / sum.total;
        for (int32_t i = 0; i < depth; i++) {
            output[i] = logarithmic ? output[i] - common : output[i] * common;
        }
    }
    return MCU_STATUS_OK;
}

#endif
