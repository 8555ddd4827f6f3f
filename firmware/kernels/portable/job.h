/* What a driver hands to an inner loop, which is C from this folder or assembly from ../thumb1. */
#ifndef MCU_PORTABLE_JOB_H
#define MCU_PORTABLE_JOB_H

#include "../fixedpoint.h"

#define MCU_JOB_PIXELS 4

/* Every channel of four pixels, or of one in a dense layer. thumb1/job.inc repeats this layout. */
typedef struct {
    int8_t *outputs[MCU_JOB_PIXELS];
    /* For each tap, where each pixel's inputs are, once `offset` is added. */
    const int8_t **sources;
    const int8_t **sources_end;
    int32_t offset;
    int32_t depth;
    int32_t channels;
    /* Channels come in groups. A group has its channels' first weights, then their second, ... */
    const int8_t *weights;
    int32_t group_bytes;
    const int32_t *biases;
    const mcu_requantization_t *requantization;
    uint32_t *tile;
} mcu_job_t;

typedef void mcu_inner_loop_t(const mcu_job_t *job);

/* Fills in what is the same for every pixel. */
MCU_INLINE void mcu_open_job(mcu_job_t *job, const mcu_packed_layer_t *layer)
{
    job->depth = layer->window.input_channels;
    job->channels = layer->window.output_channels;
    job->weights = (const int8_t *)layer->weights;
    job->group_bytes = layer->group_bytes;
    job->biases = layer->biases;
    job->requantization = &layer->requantization;
}

/* The weights of one channel, which are `group` bytes apart. */
MCU_INLINE const int8_t *mcu_job_weights(const mcu_job_t *job, int32_t channel, int32_t group)
{
    return job->weights + channel / group * job->group_bytes + channel % group;
}

/* The int4 weights in a byte. */
MCU_INLINE int32_t mcu_low_nibble(int32_t byte)
{
    return (int32_t)((uint32_t)byte << 28) >> 28;
}

MCU_INLINE int32_t mcu_high_nibble(int32_t byte)
{
    return byte >> 4;
}

/* Adds one channel's bias to its sum for each pixel, and stores the results. */
MCU_HELPER void mcu_finish_channel(const mcu_job_t *job, int32_t channel, const uint32_t *sums,
                                   int32_t pixels)
{
    const mcu_requantization_t *to = job->requantization;
    const mcu_scale_t scale = mcu_channel_scale(to, channel);
    const mcu_range_t range = {to->range.low, to->range.high};
    const int32_t zero_point = to->zero_point;
    const uint32_t bias = (uint32_t)job->biases[channel];

    for (int32_t pixel = 0; pixel < pixels; pixel++) {
        const int32_t scaled = mcu_rescale((int32_t)(sums[pixel] + bias), scale);
        job->outputs[pixel][channel] =
            (int8_t)mcu_clamp(mcu_wrapping_add(scaled, zero_point), range);
    }
}

#endif
