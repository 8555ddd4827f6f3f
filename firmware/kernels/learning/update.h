/* From the sums of a batch's gradients to new weights. An update leaves the sums at zero. */
#ifndef MCU_UPDATE_H
#define MCU_UPDATE_H

#include "../../runtime/interpreter.h"
#include "../elementary.h"

MCU_INLINE mcu_status_t mcu_count_sample(const mcu_count_sample_t *p, mcu_context_t *context)
{
    float *sums = mcu_output(context, p->sums);
    int32_t *pending = mcu_output(context, p->pending);
    bool is_finite = true;

    for (int32_t i = 0; i < p->count && is_finite; i++) {
        is_finite = mcu_fabs(sums[i]) <= p->limit;
    }
    if (!is_finite) {
        for (int32_t i = 0; i < p->count; i++) {
            sums[i] = 0.0f;
        }
        *pending = 0;
        return MCU_STATUS_NOT_FINITE;
    }
    if (*pending < p->batch - 1) {
        ++*pending;
        context->next_step = p->target;
    } else {
        *pending = 0;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_sgd(const mcu_sgd_t *p, mcu_context_t *context)
{
    float *sums = mcu_output(context, p->sums), *weights = mcu_output(context, p->weights);
    const float rate = p->learning_rate / (float)p->batch;

    for (int32_t i = 0; i < p->count; i++) {
        weights[i] -= rate * sums[i];
        sums[i] = 0.0f;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_adam(const mcu_adam_t *p, mcu_context_t *context)
{
    float *sums = mcu_output(context, p->sums), *weights = mcu_output(context, p->weights);
    float *means = mcu_output(context, p->moments), *squares = means + p->count;
    float *corrections = mcu_output(context, p->corrections);

    corrections[0] += p->mean_rate * (1.0f - corrections[0]);
    corrections[1] += p->square_rate * (1.0f - corrections[1]);
    const float share = 1.0f / (float)p->batch;
    const float rate = p->learning_rate / corrections[0], gain = 1.0f / corrections[1];

    for (int32_t i = 0; i < p->count; i++) {
        const float gradient = sums[i] * share;
        means[i] += p->mean_rate * (gradient - means[i]);
        squares[i] += p->square_rate * (gradient * gradient - squares[i]);
        weights[i] -= rate * (means[i] / (mcu_sqrt(squares[i] * gain) + p->epsilon));
        sums[i] = 0.0f;
    }
    return MCU_STATUS_OK;
}

#endif
