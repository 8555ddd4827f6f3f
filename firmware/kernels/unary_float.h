/* Functions of one element that compute in floats. The output may replace the input. */
#ifndef MCU_UNARY_FLOAT_H
#define MCU_UNARY_FLOAT_H

#include "elementary.h"
#include "gelu.h"
#include "trigonometry.h"

/* Halves go to the even neighbour. */
MCU_INLINE float mcu_round_even(float x)
{
    const float whole = mcu_trunc(x), rest = mcu_fabs(x - whole);
    const bool away = rest > 0.5f || (rest >= 0.5f && ((int32_t)whole & 1) != 0);
    return away ? whole + mcu_copysign(1.0f, x) : whole;
}

/* The limit at minus infinity is zero, where the product would be NaN. */
MCU_INLINE float mcu_gated(float x, float gate)
{
    return gate <= 0.0f ? -0.0f : gate >= 1.0f ? x : x * gate;
}

MCU_UNROLLED float mcu_curve(float x, mcu_curve_t curve, float slope)
{
    switch (curve) {
    case MCU_CURVE_ABS:
        return mcu_fabs(x);
    case MCU_CURVE_CEIL:
        return -mcu_floor(-x);
    case MCU_CURVE_COS:
        return mcu_cos(x);
    case MCU_CURVE_ELU:
        return x < 0.0f ? mcu_expm1(x) : x;
    case MCU_CURVE_EXP:
        return mcu_exp_inline(x);
    case MCU_CURVE_FLOOR:
        return mcu_floor(x);
    case MCU_CURVE_GELU:
        return mcu_gelu(x);
    case MCU_CURVE_GELU_TANH: /* (1 + tanh(y)) / 2 = logistic(2 * y) */
        return mcu_gated(x, mcu_logistic_inline(1.59576912f * x * (1.0f + 0.044715f * x * x)));
    case MCU_CURVE_HARD_SWISH:
        return mcu_is_within(x, 3.0f) ? x * ((x + 3.0f) * (1.0f / 6)) : x < 0.0f ? -0.0f : x;
    case MCU_CURVE_LEAKY_RELU:
        return x > 0.0f ? x : x * slope;
    case MCU_CURVE_LOG:
        return mcu_log(x);
    case MCU_CURVE_LOGISTIC:
        return mcu_logistic_inline(x);
    case MCU_CURVE_NEG:
        return -x;
    case MCU_CURVE_RELU:
        return mcu_rectify(x);
    case MCU_CURVE_RELU6:
        return mcu_clamp_float(x, (mcu_float_range_t){0.0f, 6.0f});
    case MCU_CURVE_RELU_N1_TO_1:
        return mcu_clamp_float(x, (mcu_float_range_t){-1.0f, 1.0f});
    case MCU_CURVE_ROUND:
        return mcu_round_even(x);
    case MCU_CURVE_RSQRT:
        return 1.0f / mcu_sqrt(x);
    case MCU_CURVE_SIN:
        return mcu_sin(x);
    case MCU_CURVE_SQRT:
        return mcu_sqrt(x);
    case MCU_CURVE_SQUARE:
        return x * x;
    default:
        MCU_ASSERT(curve == MCU_CURVE_TANH);
        return mcu_tanh_inline(x);
    }
}

/* Whether the curve takes no longer than the loop round it would. */
MCU_INLINE bool mcu_is_short(mcu_curve_t curve)
{
    return curve == MCU_CURVE_ABS || curve == MCU_CURVE_HARD_SWISH ||
           curve == MCU_CURVE_LEAKY_RELU || curve == MCU_CURVE_NEG || curve == MCU_CURVE_RELU ||
           curve == MCU_CURVE_RELU6 || curve == MCU_CURVE_SQUARE;
}

MCU_INLINE mcu_status_t mcu_map_float(const mcu_map_float_t *p, mcu_context_t *context,
                                      mcu_dtype_t from, mcu_dtype_t to, mcu_curve_t curve)
{
    MCU_ASSERT(from == MCU_DTYPE_FLOAT32 && to == MCU_DTYPE_FLOAT32);
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    const float slope = p->slope;
    int32_t left = p->count;

    for (; mcu_is_short(curve) && left >= 4; left -= 4, input += 4, output += 4) {
        const float a = input[0], b = input[1], c = input[2], d = input[3];
        output[0] = mcu_curve(a, curve, slope);
        output[1] = mcu_curve(b, curve, slope);
        output[2] = mcu_curve(c, curve, slope);
        output[3] = mcu_curve(d, curve, slope);
    }
    for (; left > 0; left--) {
        *output++ = mcu_curve(*input++, curve, slope);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_map_root(const mcu_map_root_t *p, mcu_context_t *context,
                                     mcu_dtype_t from, mcu_dtype_t to)
{
    MCU_ASSERT(to == MCU_DTYPE_INT16);
    const void *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        const float steps = mcu_sqrt((float)mcu_load(input, i, from) * p->scale) / p->output_scale;
        output[i] = (int16_t)(steps < INT16_MAX ? steps : INT16_MAX);
    }
    return MCU_STATUS_OK;
}

#endif
