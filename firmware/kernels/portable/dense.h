/* Int8 dense layers. Each input is read once for four channels. */
#ifndef MCU_PORTABLE_DENSE_H
#define MCU_PORTABLE_DENSE_H

#include "pixels.h"

#define MCU_DENSE_GROUP 4

MCU_INLINE int32_t mcu_dense_weight(const int8_t *weights, int32_t channel, bool nibbles)
{
    if (!nibbles) {
        return weights[channel];
    }
    return channel % 2 ? mcu_high_nibble(weights[channel / 2])
                       : mcu_low_nibble(weights[channel / 2]);
}

MCU_INLINE void mcu_dense_channels(const mcu_job_t *job, bool nibbles)
{
    const int8_t *weights = job->weights;
    const int8_t *end = job->sources[0] + job->depth;

    for (int32_t channel = 0; channel < job->channels;) {
        const int8_t *input = job->sources[0];
        uint32_t a = 0, b = 0, c = 0, d = 0;

        do {
            const int32_t value = *input++;
            a += (uint32_t)(value * mcu_dense_weight(weights, 0, nibbles));
            b += (uint32_t)(value * mcu_dense_weight(weights, 1, nibbles));
            c += (uint32_t)(value * mcu_dense_weight(weights, 2, nibbles));
            d += (uint32_t)(value * mcu_dense_weight(weights, 3, nibbles));
            weights += MCU_DENSE_GROUP >> nibbles;
        } while (input != end);

        const uint32_t sums[] = {a, b, c, d};
        for (int32_t i = 0; i < MCU_DENSE_GROUP && channel < job->channels; i++) {
            mcu_finish_channel(job, channel++, &sums[i], 1);
        }
    }
}

MCU_HELPER void mcu_dense_job(const mcu_job_t *job)
{
    mcu_dense_channels(job, false);
}

MCU_HELPER void mcu_dense_nibbles_job(const mcu_job_t *job)
{
    mcu_dense_channels(job, true);
}

MCU_INLINE mcu_status_t mcu_dense_portable(const mcu_dense_portable_t *p, mcu_context_t *context,
                                           bool nibbles)
{
    mcu_run_pixels(&p->layer, context, nibbles ? mcu_dense_nibbles_job : mcu_dense_job);
    return MCU_STATUS_OK;
}

#endif
