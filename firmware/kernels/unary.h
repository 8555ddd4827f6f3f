/* Functions of one integer. The output may replace an input of its own size. */
#ifndef MCU_UNARY_H
#define MCU_UNARY_H

#include "fixedpoint.h"
#include "int64.h"
#include "interpolation.h"
#include "sigmoid.h"

MCU_INLINE mcu_status_t mcu_map_byte(const mcu_map_byte_t *p, mcu_context_t *context,
                                     mcu_dtype_t from, mcu_dtype_t to)
{
    MCU_ASSERT(from == MCU_DTYPE_INT8 || from == MCU_DTYPE_UINT8);
    MCU_ASSERT(to == MCU_DTYPE_INT8 || to == MCU_DTYPE_UINT8);
    const uint8_t *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);
    const uint8_t *table = (const uint8_t *)p->table;
    const uint8_t *const end = input + p->count, *const fours_end = end - p->count % 4;

    /* Loads that follow one another overlap, and four elements share the cost of the loop. */
    for (; input != fours_end; input += 4, output += 4) {
        const uint8_t a = input[0], b = input[1], c = input[2], d = input[3];
        const uint8_t results[4] = {table[a], table[b], table[c], table[d]};
        output[0] = results[0];
        output[1] = results[1];
        output[2] = results[2];
        output[3] = results[3];
    }
    while (input != end) {
        *output++ = table[*input++];
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_scale_t mcu_negated_scale(mcu_scale_t scale)
{
    const mcu_scale_t negated = {-scale.multiplier, scale.shift};
    return negated;
}

MCU_INLINE mcu_status_t mcu_map_ramp(const mcu_map_ramp_t *p, mcu_context_t *context,
                                     mcu_dtype_t from, mcu_dtype_t to, bool negates_above,
                                     bool negates_below)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const mcu_ramp_t copy = p->ramp, *ramp = &copy; /* which stores cannot alias */
    const mcu_scale_t above = negates_above ? mcu_negated_scale(ramp->above) : ramp->above;
    const mcu_scale_t below = negates_below ? mcu_negated_scale(ramp->below) : ramp->below;

    for (int32_t i = 0, count = p->count; i < count; i++) {
        const int32_t value =
            (int32_t)((uint32_t)mcu_load(input, i, from) - (uint32_t)ramp->input_zero_point);
        const int32_t scaled =
            value < 0 ? mcu_rescale(value, below) * ramp->below_sign : mcu_rescale(value, above);
        mcu_store(output, i, to,
                  mcu_clamp(mcu_wrapping_add(scaled, ramp->output_zero_point), ramp->range));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_map_interpolated(const mcu_map_interpolated_t *p,
                                             mcu_context_t *context, mcu_dtype_t from,
                                             mcu_dtype_t to)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        mcu_store(output, i, to, mcu_interpolate(p->table, mcu_load(input, i, from)));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_map_sigmoid(const mcu_map_sigmoid_t *p, mcu_context_t *context,
                                        mcu_dtype_t from, mcu_dtype_t to, bool is_tanh)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const mcu_sigmoid_t sigmoid = p->sigmoid; /* a copy, which stores cannot alias */

    for (int32_t i = 0, count = p->count; i < count; i++) {
        const int32_t value = mcu_load(input, i, from);
        mcu_store(output, i, to,
                  is_tanh ? mcu_tanh_int16(&sigmoid, value) : mcu_logistic_int16(&sigmoid, value));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE int32_t mcu_polyline_height(const mcu_map_polyline_t *p, int32_t value)
{
    int32_t left = 0, right = p->pieces;
    while (right - left > 1) {
        const int32_t middle = (left + right) >> 1;
        if (value < p->knots[middle]) {
            right = middle;
        } else {
            left = middle;
        }
    }
    /* Measured from INT16_MIN, the weighted sum of the two heights just fits in 32 bits. */
    const uint32_t before = (uint32_t)(value - p->knots[left]);
    const uint32_t after = (uint32_t)(p->knots[right] - value), width = before + after;
    const uint32_t sum = (uint32_t)(p->heights[left] - INT16_MIN) * after +
                         (uint32_t)(p->heights[right] - INT16_MIN) * before;
    return (int32_t)((sum + width / 2) / width) + INT16_MIN;
}

MCU_INLINE mcu_status_t mcu_map_polyline(const mcu_map_polyline_t *p, mcu_context_t *context,
                                         mcu_dtype_t from, mcu_dtype_t to)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        mcu_store(output, i, to, mcu_polyline_height(p, mcu_load(input, i, from)));
    }
    return MCU_STATUS_OK;
}

/* In unsigned arithmetic, which wraps. */
MCU_INLINE uint64_t mcu_integer_map(int64_t value, mcu_integer_map_t function)
{
    const uint64_t bits = (uint64_t)value;
    switch (function) {
    case MCU_INTEGER_MAP_ABS:
        return value < 0 ? 0 - bits : bits;
    case MCU_INTEGER_MAP_NEG:
        return 0 - bits;
    case MCU_INTEGER_MAP_SQUARE:
        return bits * bits;
    default:
        MCU_ASSERT(function == MCU_INTEGER_MAP_NOT);
        return value == 0;
    }
}

MCU_INLINE mcu_status_t mcu_map_integer(const mcu_map_integer_t *p, mcu_context_t *context,
                                        mcu_dtype_t from, mcu_dtype_t to,
                                        mcu_integer_map_t function)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        const uint64_t result = mcu_integer_map(mcu_load_int64(input, i, from), function);
        mcu_store_int64(output, i, to, (int64_t)result);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_check_at_least(const mcu_check_at_least_t *p, mcu_context_t *context,
                                           mcu_dtype_t type)
{
    const void *input = mcu_input(context, p->input);

    for (int32_t i = 0; i < p->count; i++) {
        if (mcu_load(input, i, type) < p->least) {
            return MCU_STATUS_BAD_VALUE;
        }
    }
    return MCU_STATUS_OK;
}

#endif
