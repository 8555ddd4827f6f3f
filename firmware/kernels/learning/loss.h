/* Losses, each with its gradient. */
#ifndef MCU_LOSS_H
#define MCU_LOSS_H

#include "../../runtime/interpreter.h"
#include "../elementary.h"

MCU_INLINE mcu_status_t mcu_deliver_loss(float *result, float loss)
{
    *result = loss;
    return mcu_fabs(loss) <= FLT_MAX ? MCU_STATUS_OK : MCU_STATUS_NOT_FINITE;
}

MCU_INLINE mcu_status_t mcu_squared_error(const mcu_squared_error_t *p, mcu_context_t *context)
{
    const float *scores = mcu_input(context, p->scores), *target = mcu_input(context, p->target);
    float *gradient = mcu_output(context, p->gradient);
    const float share = 1.0f / (float)p->count;
    float sum = 0.0f;

    for (int32_t i = 0; i < p->count; i++) {
        const float error = scores[i] - target[i];
        sum += error * error;
        gradient[i] = 2.0f * share * error;
    }
    return mcu_deliver_loss(mcu_output(context, p->loss), sum * share);
}

MCU_INLINE float mcu_wanted(const mcu_cross_entropy_t *p, const void *target, int32_t row,
                            int32_t index, bool has_labels)
{
    if (has_labels) {
        return ((const int32_t *)target)[row] == index ? 1.0f : 0.0f;
    }
    return ((const float *)target)[row * p->classes + index];
}

/* It works from the largest logit down, so no exponential overflows and no logarithm is of zero. */
MCU_INLINE mcu_status_t mcu_cross_entropy(const mcu_cross_entropy_t *p, mcu_context_t *context,
                                          bool has_labels)
{
    const float *scores = mcu_input(context, p->scores);
    const void *target = mcu_input(context, p->target);
    float *gradient = mcu_output(context, p->gradient);
    const float share = 1.0f / (float)p->rows;
    float loss = 0.0f;

    for (int32_t row = 0; row < p->rows; row++, scores += p->classes, gradient += p->classes) {
        float largest = -MCU_INFINITY, mass = 0.0f, sum = 0.0f;

        for (int32_t i = 0; i < p->classes; i++) {
            const float wanted = mcu_wanted(p, target, row, i, has_labels);
            if (!(wanted >= 0.0f && wanted <= 1.0f)) {
                return MCU_STATUS_BAD_LABEL;
            }
            mass += wanted;
            largest = p->beta * scores[i] > largest ? p->beta * scores[i] : largest;
        }
        if (has_labels && mass == 0.0f) {
            return MCU_STATUS_BAD_LABEL;
        }
        for (int32_t i = 0; i < p->classes; i++) {
            gradient[i] = mcu_exp(p->beta * scores[i] - largest);
            sum += gradient[i];
        }
        const float log_sum = mcu_log(sum);
        for (int32_t i = 0; i < p->classes; i++) {
            const float wanted = mcu_wanted(p, target, row, i, has_labels);
            loss += wanted * (log_sum - (p->beta * scores[i] - largest));
            gradient[i] = (gradient[i] / sum * mass - wanted) * p->beta * share;
        }
    }
    return mcu_deliver_loss(mcu_output(context, p->loss), loss * share);
}

#endif
