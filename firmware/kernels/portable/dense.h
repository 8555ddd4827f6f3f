/* Int8 dense layers. Each input is read once for four channels. */
#ifndef MCU_PORTABLE_DENSE_H
#define MCU_PORTABLE_DENSE_H

#include "pixels.h"

#define MCU_DENSE_GROUP 4

MCU_HELPER void mcu_dense_job(const mcu_job_t *job)
{
    const int8_t *weights = job->weights;
    const int8_t *end = job->sources[0] + job->depth;

    for (int32_t channel = 0; channel < job->channels;) {
        const int8_t *input = job->sources[0];
        uint32_t a = 0, b = 0, c = 0, d = 0;

        do {
            const int32_t value = *input++;
            a += (uint32_t)(value * weights[0]);
            b += (uint32_t)(value * weights[1]);
            c += (uint32_t)(value * weights[2]);
            d += (uint32_t)(value * weights[3]);
            weights += MCU_DENSE_GROUP;
        } while (input != end);

        const uint32_t sums[] = {a, b, c, d};
        for (int32_t i = 0; i < MCU_DENSE_GROUP && channel < job->channels; i++) {
            mcu_finish_channel(job, channel++, &sums[i], 1);
        }
    }
}

MCU_INLINE mcu_status_t mcu_dense_portable(const mcu_dense_portable_t *p, mcu_context_t *context)
{
    mcu_run_pixels(&p->layer, context, mcu_dense_job);
    return MCU_STATUS_OK;
}

#endif
