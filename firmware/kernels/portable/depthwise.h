/* Int8 depthwise convolution. Each weight is read once for four pixels. */
#ifndef MCU_PORTABLE_DEPTHWISE_H
#define MCU_PORTABLE_DEPTHWISE_H

#include "tiles.h"

#define MCU_DEPTHWISE_GROUP 16

MCU_HELPER void mcu_depthwise_job(const mcu_job_t *job)
{
    const int8_t **end = job->sources_end;
    int32_t input = job->offset, progress = 0;

    for (int32_t channel = 0; channel < job->channels; channel++) {
        const int8_t *weights = mcu_job_weights(job, channel, MCU_DEPTHWISE_GROUP);
        const int8_t **tap = job->sources;
        uint32_t a = 0, b = 0, c = 0, d = 0;
        ptrdiff_t next = 0;

        do {
            const int32_t weight = weights[next];
            a += (uint32_t)(tap[0][input] * weight);
            b += (uint32_t)(tap[1][input] * weight);
            c += (uint32_t)(tap[2][input] * weight);
            d += (uint32_t)(tap[3][input] * weight);
            next += MCU_DEPTHWISE_GROUP;
            tap += MCU_JOB_PIXELS;
        } while (tap != end);

        const uint32_t sums[] = {a, b, c, d};
        mcu_finish_channel(job, channel, sums, MCU_JOB_PIXELS);

        /* Each input makes channels / depth outputs. */
        progress += job->depth;
        if (progress == job->channels) {
            progress = 0;
            input++;
        }
    }
}

MCU_INLINE mcu_status_t mcu_depthwise_portable(const mcu_depthwise_portable_t *p,
                                               mcu_context_t *context)
{
    mcu_run_tiles(&p->layer, context, mcu_output(context, p->sources), NULL, mcu_depthwise_job);
    return MCU_STATUS_OK;
}

#endif
