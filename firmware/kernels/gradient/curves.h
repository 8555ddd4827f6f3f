/* The gradients of activations. The output may replace either input. */
#ifndef MCU_GRADIENT_CURVES_H
#define MCU_GRADIENT_CURVES_H

#include "../elementary.h"
#include "../gelu.h"

/* The normal distribution function, plus x times its density. */
MCU_INLINE float mcu_gelu_derivative(float x)
{
    const float distribution = mcu_fabs(x) < FLT_EPSILON ? 0.5f : mcu_gelu(x) / x;
    return distribution + x * mcu_exp(-x * x / 2) * 0.39894228f;
}

MCU_INLINE float mcu_gelu_tanh_derivative(float x)
{
    const float cubic = 0.044715f * x * x, argument = 1.59576912f * x * (1.0f + cubic);
    const float open = mcu_logistic(argument), shut = mcu_logistic(-argument);
    return open + open * shut * x * 1.59576912f * (1.0f + 3.0f * cubic);
}

/* `at` is the input of GELU, HARD_SWISH and LEAKY_RELU, and the output of the others. */
MCU_INLINE float mcu_derivative(float at, mcu_curve_t curve, float slope)
{
    switch (curve) {
    case MCU_CURVE_ELU:
        return at < 0.0f ? at + 1.0f : 1.0f;
    case MCU_CURVE_GELU:
        return mcu_gelu_derivative(at);
    case MCU_CURVE_GELU_TANH:
        return mcu_gelu_tanh_derivative(at);
    case MCU_CURVE_HARD_SWISH:
        return at <= -3.0f ? 0.0f : at >= 3.0f ? 1.0f : at * (1.0f / 3) + 0.5f;
    case MCU_CURVE_LEAKY_RELU:
        return at > 0.0f ? 1.0f : slope;
    case MCU_CURVE_LOGISTIC:
        return at * (1.0f - at);
    case MCU_CURVE_RELU:
        return at > 0.0f ? 1.0f : 0.0f;
    case MCU_CURVE_RELU6:
        return at > 0.0f && at < 6.0f ? 1.0f : 0.0f;
    case MCU_CURVE_RELU_N1_TO_1:
        return mcu_fabs(at) < 1.0f ? 1.0f : 0.0f;
    default:
        MCU_ASSERT(curve == MCU_CURVE_TANH);
        return 1.0f - at * at;
    }
}

MCU_INLINE mcu_status_t mcu_curve_gradient(const mcu_curve_gradient_t *p, mcu_context_t *context,
                                           mcu_curve_t curve)
{
    const float *gradient = mcu_input(context, p->gradient);
    const float *point = mcu_input(context, p->point);
    float *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        output[i] = gradient[i] * mcu_derivative(point[i], curve, p->slope);
    }
    return MCU_STATUS_OK;
}

#endif
